/* Links translation units that were compiled with -rdc=true. */
#pragma once

/*
 * Takes the units' PTX one after another, each from its own .version on. Returns that text with
 * each name declared once, for the caller to free, or NULL if there is only one unit. Lines keep
 * their numbers. A private name that several units have gets a suffix in each of them.
 */
char *link_units(const char *text);
