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

#include <stdint.h>
#include <float.h>
#if defined(__FAST_MATH__) || defined(_M_FP_FAST) \
    || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) \
    || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "The rounding bound does not cover -ffast-math, or its parts that reorder operations or assume finite numbers."
#endif
#if FLT_RADIX != 2 || FLT_MANT_DIG != 24 \
    || FLT_MIN_EXP != -125 || FLT_MAX_EXP != 128
#error "The rounding bound does not cover a float that is not IEEE binary32. Export in another dtype."
#endif
#if (FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 1 && FLT_EVAL_METHOD != 2 && FLT_EVAL_METHOD != 16 && FLT_EVAL_METHOD != 32 && FLT_EVAL_METHOD != 64)
#error "The rounding bound does not cover this kind of excess precision. On x86, compile with -msse2 -mfpmath=sse."
#endif

static const float format2_floats_starts4[4] = {
    0x1p-7f, 0x1p-5f, 0x1p-2f, 0x1p-1f,
};

static const uint8_t format2_floats_firsts4[4] = {
    0, 6, 20, 22,
};

static const float format2_floats_scales4[4] = {
    0x1p+8f, 0x1p+6f, 0x1p+3f, 0x1p+2f,
};

static const float format2_floats_values4[30] = {
    -0x1.338ca6p+2f, -0x1.1c3feep+2f, -0x1.09d68cp+2f, -0x1.f7608cp+1f, -0x1.e02c04p+1f,
    -0x1.cc842cp+1f, -0x1.ba4d8p+1f, -0x1.866738p+1f, -0x1.623b46p+1f, -0x1.45ee56p+1f,
    -0x1.2eb9ecp+1f, -0x1.1b1214p+1f, -0x1.0a06a6p+1f, -0x1.f5f674p+0f, -0x1.db08e6p+0f,
    -0x1.c2aae8p+0f, -0x1.ac6ab8p+0f, -0x1.97f1cep+0f, -0x1.84fcdp+0f, -0x1.73564ap+0f,
    -0x1.60445cp+0f, -0x1.f0ef9ap-1f, -0x1.5da48cp-1f, -0x1.1c16d8p-2f, 0x1.52997ep-8f,
    0x1.cf5bbcp-3f, 0x1.a1521ep-2f, 0x1.1f488cp-1f, 0x1.637626p-1f, 0x1.637626p-1f,
};

static const float format2_floats_values8[19] = {
    0x1.6bfe2ep+0f, 0x1.a78p-2f, -0x1.e4p-5f, 0x1.a78p-2f, 0x1.d4ep+0f, 0x1.0c78p+2f,
    0x1.e038p+2f, 0x1.783cp+3f, 0x1.0f4ep+4f, 0x1.719ep+4f, 0x1.e30ep+4f, 0x1.31cfp+5f,
    0x1.79a7p+5f, 0x1.c90fp+5f, 0x1.10038p+6f, 0x1.3f478p+6f, 0x1.72538p+6f, 0x1.a8b488p+6f,
    0x1.a8b488p+6f,
};

static const float format2_floats_values9[19] = {
    0x1.6fd21cp+4f, 0x1.0f4ep+4f, 0x1.783cp+3f, 0x1.e038p+2f, 0x1.0c78p+2f, 0x1.d4ep+0f,
    0x1.a78p-2f, -0x1.e4p-5f, 0x1.a78p-2f, 0x1.d4ep+0f, 0x1.0c78p+2f, 0x1.e038p+2f,
    0x1.783cp+3f, 0x1.0f4ep+4f, 0x1.719ep+4f, 0x1.e30ep+4f, 0x1.31cfp+5f, 0x1.765ff2p+5f,
    0x1.765ff2p+5f,
};

void format2_floats(const float *x, float *y);

void format2_floats(const float *x, float *y)
{
    const float w2 = x[0];
    const float w3 = x[1];
    float w4;
    {
        const float t = w2 > 0x1p+1f ? 0x1p+1f : w2 > 0x1.47ae14p-7f ? w2 : 0x1.47ae14p-7f;
        int r = 3;
        while (t < format2_floats_starts4[r])
            r--;
        const float u = (t - format2_floats_starts4[r]) * format2_floats_scales4[r];
        const int whole = (int)u, i = format2_floats_firsts4[r] + whole;
        const float f = u - (float)whole;
        w4 = format2_floats_values4[i] + f * (format2_floats_values4[i + 1] - format2_floats_values4[i]);
    }
    const float w5 = 0x1p+0f * w3;
    const float w6 = -0x1.745d18p-3f * w4 + 0x1p+0f * w5;
    const float w7 = 0x1.745d18p-3f * w4 + 0x1p+0f * w5;
    float w8;
    {
        const float t = w6 > 0x1.d6598ap+0f ? 0x1.d6598ap+0f : w6 > -0x1.021a52p-3f ? w6 : -0x1.021a52p-3f;
        const float u = (t - -0x1p-2f) * 0x1p+3f;
        const int whole = (int)u, i = whole;
        const float f = u - (float)whole;
        w8 = format2_floats_values8[i] + f * (format2_floats_values8[i + 1] - format2_floats_values8[i]);
    }
    float w9;
    {
        const float t = w7 > 0x1.20434cp+0f ? 0x1.20434cp+0f : w7 > -0x1.acb312p-1f ? w7 : -0x1.acb312p-1f;
        const float u = (t - -0x1.cp-1f) * 0x1p+3f;
        const int whole = (int)u, i = whole;
        const float f = u - (float)whole;
        w9 = format2_floats_values9[i] + f * (format2_floats_values9[i + 1] - format2_floats_values9[i]);
    }
    const float w10 = -0x1.745d18p-5f * w8 + 0x1.745d18p-5f * w9;
    y[0] = w10;
}
