/*
 * Go compiles a generic function once for all pointer types, as `Keep[go.shape.*uint8]`, and passes
 * it a dictionary that says which is meant. The symbols of those name the types that it is ever
 * used with: `main..dict.Keep[*main.Item]`.
 */
#pragma once

#include "dwarf/binary/die.h"

bool goshape_is_pointer(const char *type_name);
/* For the typedef `.param0` of such a shape: the type, if there is only one that it can be. */
bool goshape_resolve(struct binary *binary, Dwarf_Die *parameter, Dwarf_Die *actual);
