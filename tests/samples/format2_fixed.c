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

#include <stdint.h>
typedef char format2_fixed_needs_shifts_that_round_down[((int32_t)-3 >> 1) + ((int64_t)-3 >> 1) == -4 ? 1 : -1];

static const int32_t format2_fixed_starts4[3] = {
    0, 4194304, 33554432,
};

static const uint8_t format2_fixed_firsts4[3] = {
    0, 8, 15,
};

static const uint8_t format2_fixed_steps4[3] = {
    19, 22, 25,
};

static const uint16_t format2_fixed_values4[24] = {
    8, 72, 92, 112, 129, 144, 157, 170, 183, 258, 315, 363, 406, 444, 480, 517,
    729, 889, 1026, 1146, 1255, 1356, 1449, 1449,
};

static const int16_t format2_fixed_values8[13] = {
    1081, 753, 481, 269, 118, 27, -3, 27, 118, 269, 481, 753, 1077,
};

static const int16_t format2_fixed_values9[13] = {
    -3, 27, 118, 269, 481, 753, 1086, 1479, 1933, 2447, 3022, 3657, 4339,
};

void format2_fixed(const int32_t *x, int32_t *y);

void format2_fixed(const int32_t *x, int32_t *y)
{
    const int32_t w2 = x[0] < 0 ? 0 : x[0] > 255 ? 255 : x[0];
    const int32_t w3 = x[1] < 0 ? 0 : x[1] > 268435456 ? 268435456 : x[1];
    int32_t w4;
    {
        int32_t t = w3;
        uint32_t u = (uint32_t)(t);
        int r = 2;
        while (u < (uint32_t)format2_fixed_starts4[r])
            r--;
        u -= (uint32_t)format2_fixed_starts4[r];
        const int s = format2_fixed_steps4[r];
        const uint32_t i = format2_fixed_firsts4[r] + (u >> s);
        const int32_t f = (int32_t)((uint32_t)(u << (32 - s)) >> 9);
        const int32_t value = format2_fixed_values4[i];
        int32_t rise = (int32_t)format2_fixed_values4[i + 1] - value;
        w4 = value + ((rise * f) >> 23);
    }
    const int32_t w5 = w2;
    const int32_t w6 = w4 * 32 + ((w5 * -3050403) >> 14);
    const int32_t w7 = w4 * 64 + ((w5 * 3050403) >> 13);
    int32_t w8;
    {
        int32_t t = w6;
        if (t > 46341)
            t = 46341;
        uint32_t u = (uint32_t)(t + 49152);
        const uint32_t i = (u >> 13);
        const int32_t f = (int32_t)((uint32_t)(u << (32 - 13)) >> 10);
        const int32_t value = format2_fixed_values8[i];
        int32_t rise = (int32_t)format2_fixed_values8[i + 1] - value;
        w8 = value + ((rise * f) >> 22);
    }
    int32_t w9;
    {
        int32_t t = w7;
        if (t > 187635)
            t = 187635;
        uint32_t u = (uint32_t)(t);
        const uint32_t i = (u >> 14);
        const int32_t f = (int32_t)((uint32_t)(u << (32 - 14)) >> 11);
        const int32_t value = format2_fixed_values9[i];
        int32_t rise = (int32_t)format2_fixed_values9[i + 1] - value;
        w9 = value + ((rise * f) >> 21);
    }
    const int32_t w10 = ((w8 * -976129) >> 15) + ((w9 * 3813) >> 7) + 1;
    const int32_t w11 = w10 * 2;
    y[0] = w11;
}
