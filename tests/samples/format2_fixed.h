/*
 * Written by epsnet. The figures are proved on the whole box.
 *
 *   x[0]       n, from 0 to 255, in steps of 2^0
 *   x[1]       y, from 0 to 2, in steps of 2^-27
 *   y[0]       n*sqrt(y)/100
 *   steps      2^-16
 *   bound      0.0289
 *   rounding   0.00231 in int32
 *   tol        0.05
 *   flash      about 454 bytes
 *   operations at most 86
 *
 * Each output is within bound + rounding of its formula.
 * That holds also if x[1] is up to one step from the real input.
 * Inputs outside their ranges saturate, and no step overflows for any input.
 * `epsnet check` proves this file again, from the .proof.json beside it.
 */

#ifndef EPSNET_format2_fixed_H
#define EPSNET_format2_fixed_H

#include <stdint.h>

#define format2_fixed_INPUTS 2
#define format2_fixed_OUTPUTS 1
#define format2_fixed_INPUT_SHIFT_0 (0)
#define format2_fixed_INPUT_SHIFT_1 (27)
#define format2_fixed_OUTPUT_SHIFT_0 (16)

#ifdef __cplusplus
extern "C"
#endif
void format2_fixed(const int32_t *x, int32_t *y);

#endif
