#include "environment/ecosystems.h"

#define MANIFEST "Cargo.toml"
#define ANY_MANIFEST "(^|/)Cargo\\.toml$"
/* Cargo refuses a manifest with no target file. The stubs go in a copy, so none is ever built. */
#define IN_A_COPY_WITH_STUBS                                                                       \
    "copy=$(mktemp -d); cp -R . \"$copy\"; cd \"$copy\"\n"                                         \
    "find . -name Cargo.toml | while read -r f; do install -D /dev/null \"${f%/*}/src/lib.rs\"; "  \
    "done\n"

/* A target that is declared with no path is looked for in these, and must be there. */
static const char *const targets[][2] = {
    {"bin", "**/src/main.rs **/src/bin"},
    {"bench", "benches"},
    {"example", "examples"},
    {"test", "tests"},
};

static bool is_workspace(Place place)
{
    return place_says(place, MANIFEST, "^[ \\t]*\\[workspace[].]");
}

static Place find_root(Place place)
{
    for (Place above = place;
         !place_has(place, "Cargo.lock") && !is_workspace(place) && place_go_up(&above);)
        if (is_workspace(above))
            return above;
    return place;
}

/* Whether a copy of `root` would lack a crate or settings that it needs. */
static bool reaches_outside(Place root)
{
    for (const char *const *name = place_list(root, ANY_MANIFEST); *name; name++) {
        Place crate = place_of(root, place_path(root, *name));
        for (const char *const *way = place_captures(root, place_text(root, *name),
                                                     "\\bpath[ \\t]*=[ \\t]*[\"'](\\.\\.[^\"']*)");
             *way; way++) {
            const char *path = place_path(crate, *way);
            if (!path || g_str_has_prefix(place_way(root, (Place){root.reading, path}), ".."))
                return true;
        }
    }
    for (Place above = root; place_go_up(&above);)
        if (place_first(above, STRV(".cargo/config.toml", ".cargo/config", "rust-toolchain",
                                    "rust-toolchain.toml")))
            return true;
    return false;
}

static void add_inputs(Plan *plan, Place root)
{
    const char *const *manifests = place_list(root, ANY_MANIFEST);
    plan_inputs(plan, MANIFEST " Cargo.lock .cargo rust-toolchain rust-toolchain.toml");
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
        if (place_any_may_say(
                root, manifests,
                place_format(root,
                             "^[ \\t]*(\\[\\[%s\\]\\].*(\\n(?![ \\t]*(\\[|path\\b)).*)*+"
                             "(?!\\n[ \\t]*path)|%s[ \\t]*=[ \\t]*\\[)",
                             targets[i][0], targets[i][0])))
            plan_inputs(plan, targets[i][1]);
    plan->needs_tree |= reaches_outside(root);
}

void cargo_propose(Plan *plan, Place place)
{
    if (!place_has(place, MANIFEST))
        return;
    Place root = find_root(place);
    const char *locked = place_has(root, "Cargo.lock") ? " --locked" : "";
    bool is_vendored = place_any_says(root, STRV(".cargo/config.toml", ".cargo/config"),
                                      "^[ \\t]*(directory|local-registry)[ \\t]*=");
    if (!is_vendored) {
        add_inputs(plan, root);
        plan_setup(plan, root,
                   place_format(root, "%scargo fetch%s",
                                plan->needs_tree ? "" : IN_A_COPY_WITH_STUBS, locked),
                   plan->needs_tree ? "fetches the crates"
                                    : "fetches the crates, in a copy with empty sources, since "
                                      "cargo wants some");
    }
    plan_check(
        plan, place,
        place_format(place, "cargo test%s%s", is_workspace(place) ? " --workspace" : "", locked),
        "compiles what " MANIFEST " describes, and runs its tests");
}
