/* Asks the CPU which of the decoder's extensions it lacks. Native x86-64 code only. */
#pragma once

#include <cpuid.h>

#include "form.h"

#define CPU_HAS(name) __builtin_cpu_supports(name)

static inline unsigned int cpu_missing_features(void)
{
	unsigned int eax, ebx = 0, ecx = 0, edx, present = 0;

	present |= CPU_HAS("sse4.2") && CPU_HAS("popcnt") ? FEATURE_SSE4 : 0;
	present |= CPU_HAS("avx") ? FEATURE_AVX : 0;
	present |= CPU_HAS("avx2") ? FEATURE_AVX2 : 0;
	present |= CPU_HAS("avx512vl") && CPU_HAS("avx512bw") ? FEATURE_AVX512 : 0;
	present |= CPU_HAS("bmi") && CPU_HAS("bmi2") ? FEATURE_BMI : 0;
	if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_MOVBE)
		present |= FEATURE_MOVBE;
	if (__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) && ecx & bit_LZCNT)
		present |= FEATURE_LZCNT;
	if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && ebx & bit_ADX)
		present |= FEATURE_ADX;
	return ~present & 0xff;
}
