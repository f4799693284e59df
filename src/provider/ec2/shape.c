#include "provider/ec2/shape.h"

/* The guest and the agent's program are this computer's own, so its processor is the default. */
#ifdef __aarch64__
#define ARCHITECTURE "arm64"
#define UBUNTU_ARCHITECTURE "arm64"
#define SMALL "t4g"
#define LARGE "m6g"
#else
#define ARCHITECTURE "x86_64"
#define UBUNTU_ARCHITECTURE "amd64"
#define SMALL "t3"
#define LARGE "m6i"
#endif

#define UBUNTU "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-" UBUNTU_ARCHITECTURE "-server-*"
#define GIB ((guint64)1 << 30)
#define SYSTEM_MEMORY (GIB / 2)
#define SYSTEM_DISK_GIB 8

static const struct {
    const char *name;
    guint cpus, memory_gib;
} types[] = {
    {SMALL ".small", 2, 2},      {SMALL ".medium", 2, 4},      {LARGE ".large", 2, 8},
    {LARGE ".xlarge", 4, 16},    {LARGE ".2xlarge", 8, 32},    {LARGE ".4xlarge", 16, 64},
    {LARGE ".8xlarge", 32, 128}, {LARGE ".16xlarge", 64, 256},
};

static const char *choose_type(const Ec2 *ec2, const Limits *limits, GError **error)
{
    if (ec2->type)
        return ec2->type;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (limits->cpus <= types[i].cpus &&
            limits->memory + SYSTEM_MEMORY <= types[i].memory_gib * GIB)
            return types[i].name;
    fail(error, ERROR_INVALID, "these limits need more than an %s. Lower them, or set [ec2] type",
         types[G_N_ELEMENTS(types) - 1].name);
    return NULL;
}

/* Anyone can publish an image of any name, so only its owner tells. */
static const char *canonical_account(const char *region)
{
    if (g_str_has_prefix(region, "cn-"))
        return "837727238323";
    return g_str_has_prefix(region, "us-gov-") ? "513442679011" : "099720109477";
}

static json_t *newest(const json_t *images)
{
    json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(images); i++) {
        json_t *image = json_array_get(images, i);
        if (!best || g_strcmp0(json_get_string(image, "creationDate"),
                               json_get_string(best, "creationDate")) > 0)
            best = image;
    }
    return best;
}

static json_t *find_image(const Ec2 *ec2, const char *id, const Wait *wait, GError **error)
{
    if (id && !g_regex_match_simple("^ami-[0-9a-f]+\\z", id, G_REGEX_RAW, 0)) {
        fail(error, ERROR_INVALID, "on EC2 an image is an AMI's id, such as ami-0123abcd, not %s",
             id);
        return NULL;
    }
    json_t *parameters =
        id ? json_pack("{s[s]}", "ImageId", id)
           : json_pack("{s[s] s[oo]}", "Owner", canonical_account(ec2->region), "Filter",
                       ec2_filter("name", UBUNTU), ec2_filter("state", "available"));
    g_autoptr(json_t) images =
        ec2_describe(ec2, "DescribeImages", parameters, "imagesSet", wait, error);
    if (!images)
        return NULL;
    json_t *image = newest(images);
    if (!json_get_string(image, "imageId") || !json_get_string(image, "rootDeviceName"))
        fail(error, ERROR_INVALID, "EC2 has no %s in %s. Set [ec2] image to an AMI of that region",
             id ? id : "Ubuntu 24.04", ec2->region);
    else if (!ec2->type && !json_has_string(image, "architecture", ARCHITECTURE))
        fail(error, ERROR_INVALID,
             "%s is for another processor than this computer's. Choose an " ARCHITECTURE
             " image, or set [ec2] type to match",
             json_get_string(image, "imageId"));
    else
        return json_incref(image);
    return NULL;
}

static guint64 root_size(const json_t *image)
{
    const json_t *disks = json_object_get(image, "blockDeviceMapping");
    guint64 size = SYSTEM_DISK_GIB;
    for (size_t i = 0; i < json_array_size(disks); i++) {
        const json_t *disk = json_array_get(disks, i);
        const char *text = json_get_string(json_object_get(disk, "ebs"), "volumeSize");
        if (text && json_has_string(disk, "deviceName", json_get_string(image, "rootDeviceName")))
            g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &size, NULL);
    }
    return size;
}

json_t *shape_choose(const Ec2 *ec2, const Order *order, const Wait *wait, GError **error)
{
    const char *type = choose_type(ec2, &order->limits, error);
    g_autoptr(json_t) image = type ? find_image(ec2, order->image, wait, error) : NULL;
    if (!image)
        return NULL;
    guint64 size = root_size(image) + (order->limits.disk + GIB - 1) / GIB;
    return json_pack("{ss so s[{ss s{sI ss sb sb}}]}", "ImageId", json_get_string(image, "imageId"),
                     "InstanceType", json_text(type), "BlockDeviceMapping", "DeviceName",
                     json_get_string(image, "rootDeviceName"), "Ebs", "VolumeSize",
                     (json_int_t)size, "VolumeType", "gp3", "Encrypted", true,
                     "DeleteOnTermination", true);
}
