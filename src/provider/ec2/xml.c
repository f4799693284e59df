#include "provider/ec2/xml.h"

#include <libxml/parser.h>
#include <pthread.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

/* libxml2 has bounded the depth. */
static json_t *convert(xmlNode *element)
{
    xmlNode *child = xmlFirstElementChild(element);
    if (!child) {
        xmlChar *content = xmlNodeGetContent(element);
        json_t *text = json_text(content ? (const char *)content : "");
        xmlFree(content);
        return text;
    }
    json_t *whole = g_str_equal(child->name, "item") ? json_array() : json_object();
    for (; child; child = xmlNextElementSibling(child)) {
        if (json_is_array(whole))
            json_array_append_new(whole, convert(child));
        else
            json_object_set_new(whole, (const char *)child->name, convert(child));
    }
    return whole;
}

json_t *xml_to_json(const char *text, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    /* With the encoding fixed, libxml2 has no converter that could print to stderr. */
    const int options =
        XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_IGNORE_ENC;
    if (size > G_MAXINT || !g_utf8_validate_len(text, size, NULL) ||
        memmem(text, size, "<!DOCTYPE", strlen("<!DOCTYPE")))
        return NULL;
    g_autoptr(xmlDoc) document = xmlReadMemory(text, (int)size, NULL, "UTF-8", options);
    xmlNode *root = document ? xmlDocGetRootElement(document) : NULL;
    return root ? convert(root) : NULL;
}
