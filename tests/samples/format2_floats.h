/*
 * Written by epsnet. The figures are proved on the whole box.
 *
 *   x[0]       x, from 0.01 to 2
 *   x[1]       y, from 0 to 1
 *   y[0]       log(x)*y
 *   bound      0.0163
 *   rounding   3.15e-6 in float32
 *   tol        0.02
 *   flash      about 900 bytes
 *   operations at most 73
 *
 * Each output is within bound + rounding of its formula.
 * `epsnet check` proves this file again, from the .proof.json beside it.
 */

#ifndef EPSNET_format2_floats_H
#define EPSNET_format2_floats_H

#include <stdint.h>

#define format2_floats_INPUTS 2
#define format2_floats_OUTPUTS 1

#ifdef __cplusplus
extern "C"
#endif
void format2_floats(const float *x, float *y);

#endif
