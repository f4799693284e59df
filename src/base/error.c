#include "base/error.h"

#include <errno.h>

static const char *const code_names[] = {
    [ERROR_FAILED] = "FAILED",
    [ERROR_INVALID] = "INVALID",
    [ERROR_NOT_FOUND] = "NOT_FOUND",
    [ERROR_CONFLICT] = "CONFLICT",
    [ERROR_FORBIDDEN] = "FORBIDDEN",
    [ERROR_NO_SPACE] = "NO_SPACE",
    [ERROR_CANCELLED] = "CANCELLED",
    [ERROR_TIMED_OUT] = "TIMED_OUT",
    [ERROR_UNAUTHORIZED] = "UNAUTHORIZED",
    [ERROR_OUT_OF_CREDITS] = "OUT_OF_CREDITS",
    [ERROR_WRONG_METHOD] = "WRONG_METHOD",
    [ERROR_TOO_LARGE] = "TOO_LARGE",
    [ERROR_TOO_MANY] = "TOO_MANY",
    [ERROR_UNAVAILABLE] = "UNAVAILABLE",
};

static const struct {
    int number;
    ErrorCode code;
    const char *text;
} special_errnos[] = {
    {ENOSPC, ERROR_NO_SPACE, "the disk is full. Free some space and try again"},
    {EDQUOT, ERROR_NO_SPACE, "your disk quota is full. Free some space and try again"},
    {EADDRINUSE, ERROR_CONFLICT, "it is already in use"},
    {ECANCELED, ERROR_CANCELLED, "interrupted"},
    {ETIMEDOUT, ERROR_TIMED_OUT, "timed out"},
};

GQuark error_domain(void)
{
    return g_quark_from_static_string("paddock-error");
}

#define FORMAT_ARGUMENTS(last)                                                                     \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, last);                                                                 \
        char *formatted = g_strdup_vprintf(last, arguments);                                       \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

bool fail(GError **error, ErrorCode code, const char *format, ...)
{
    g_autofree char *message = FORMAT_ARGUMENTS(format);
    g_set_error_literal(error, PADDOCK_ERROR, (int)code, message);
    return false;
}

bool fail_errno(GError **error, const char *format, ...)
{
    int number = errno;
    g_autofree char *what = FORMAT_ARGUMENTS(format);
    for (size_t i = 0; i < G_N_ELEMENTS(special_errnos); i++)
        if (special_errnos[i].number == number)
            return fail(error, special_errnos[i].code, "%s: %s", what, special_errnos[i].text);
    return fail(error, ERROR_FAILED, "%s: %s", what, g_strerror(number));
}

bool fail_prefix(GError **error, const char *format, ...)
{
    g_autofree char *context = FORMAT_ARGUMENTS(format);
    g_prefix_error(error, "%s: ", context);
    return false;
}

bool fail_with(GError **error, GError **cause)
{
    g_propagate_error(error, g_steal_pointer(cause));
    return false;
}

const char *error_code_name(const GError *error)
{
    return code_names[error->domain == PADDOCK_ERROR ? error->code : ERROR_FAILED];
}

ErrorCode error_code_from_name(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(code_names); i++)
        if (g_strcmp0(name, code_names[i]) == 0)
            return (ErrorCode)i;
    return ERROR_FAILED;
}
