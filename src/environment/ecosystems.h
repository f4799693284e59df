/* What is known of each kind of project. docs/environments.md has the table.
 *
 * A *_propose function adds the commands for the project in `place`, if there is one. A *_inputs
 * function adds what that kind's installer reads when it is run there, or sets `needs_tree`. */
#pragma once

#include "environment/plan.h"

typedef void Proposer(Plan *plan, Place place);

Proposer bundler_propose, cargo_propose, cmake_propose, composer_propose, dotnet_propose,
    go_propose, gradle_propose, make_propose, maven_propose, meson_propose, node_propose,
    python_propose;

Proposer bundler_inputs, composer_inputs, dotnet_inputs, go_inputs, maven_inputs, node_inputs,
    pip_inputs, poetry_inputs, uv_inputs;

/* Adds a requirements file, and those that it includes. */
void pip_file_inputs(Plan *plan, Place place, const char *name);

/* The text of the file that make would read there, or NULL. */
const char *make_text(Place place);

/* Adds the script that starts its app, as a check, and the setup. False if there is none. */
bool node_serve(Plan *plan, Place place);
/* What runs Python there with the project's packages. */
const char *python_command(Place place);
