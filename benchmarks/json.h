/* The output of --json: one object that ends with an array "results". Each result is printed on a line of its
 * own as soon as it is known. These functions free the objects that they are given. */
#pragma once

#include <jansson.h>

/* `members` are those that come before the results. */
void results_begin(json_t *members);
void results_add(json_t *result);
void results_end(void);

/* A measured value, rounded to six decimals. It is null if it is not finite. */
json_t *figure(double value);
