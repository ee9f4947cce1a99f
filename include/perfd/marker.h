/*
 * Marks a stretch of code for `perfctl markers`, llvm-mca, OSACA, uiCA and IACA.
 *
 *	PERFD_MARKER_BEGIN("kernel"); ... PERFD_MARKER_END("kernel");
 *
 * The name is a string literal without any of % { | }. Markers are absent unless the program is
 * built for x86 or aarch64 with -DPERFD_MARKERS, and are then safe to run. -DPERFD_MARKERS_TRAP
 * gives the classic form, which traps if it is run. A marker inside a loop keeps the compiler from
 * vectorizing it, so put the pair around the loop.
 */
#ifndef PERFD_MARKER_H
#define PERFD_MARKER_H

/*
 * The section that holds the names. It is not loaded. Each entry is a marker's address, as wide
 * as a pointer and not aligned, then its name and a zero byte.
 */
#define PERFD_MARKER_SECTION ".perfd.markers"

/* clang-format off */
#if defined(__x86_64__) || defined(__i386__)
#define PERFD_MARKER_CODE_(number) \
	"{movl $" #number ", %%ebx|mov ebx, " #number "}\n\t.byte 100, 103, 144\n\t"
#define PERFD_MARKER_CLOBBERS_ "ebx"
#define PERFD_MARKER_COMMENT_ "# "
#define PERFD_MARKER_UNDEFINED_ "ud2\n\t"
#elif defined(__aarch64__)
/* OSACA's four bytes are a NOP in the wrong byte order. They run as fnmadd s21, s30, s0, s0. */
#define PERFD_MARKER_CODE_(number) "mov x1, #" #number "\n\t.byte 213, 3, 32, 31\n\t"
#define PERFD_MARKER_CLOBBERS_ "x1", "v21"
#define PERFD_MARKER_COMMENT_ "// "
#define PERFD_MARKER_UNDEFINED_ ".inst 0\n\t"
#endif

#if (defined(PERFD_MARKERS) || defined(PERFD_MARKERS_TRAP)) && defined(PERFD_MARKER_CODE_)

#ifdef PERFD_MARKERS_TRAP
#define PERFD_MARKER_TRAP_ PERFD_MARKER_UNDEFINED_
#else
#define PERFD_MARKER_TRAP_ ""
#endif

/* The flags tie the entry to its code, so that the linker keeps or drops them together. */
#define PERFD_MARKER_(number, name) \
	"\n.Lperfd_marker%=:\n\t" \
	".pushsection " PERFD_MARKER_SECTION ", \"o?\", @progbits, .Lperfd_marker%=\n\t" \
	".dc.a .Lperfd_marker%=\n\t.ascii " #name "\n\t.byte 0\n\t" \
	".popsection\n\t" \
	PERFD_MARKER_CODE_(number)

#define PERFD_MARKER_BEGIN(name) \
	__asm__ __volatile__(PERFD_MARKER_TRAP_ PERFD_MARKER_(111, name) \
			     PERFD_MARKER_COMMENT_ "OSACA-BEGIN\n\t" \
			     PERFD_MARKER_COMMENT_ "LLVM-MCA-BEGIN " name "\n" \
			     : : : PERFD_MARKER_CLOBBERS_, "memory")

#define PERFD_MARKER_END(name) \
	__asm__ __volatile__(PERFD_MARKER_COMMENT_ "LLVM-MCA-END " name "\n\t" \
			     PERFD_MARKER_COMMENT_ "OSACA-END" \
			     PERFD_MARKER_(222, name) PERFD_MARKER_TRAP_ \
			     : : : PERFD_MARKER_CLOBBERS_, "memory")
/* clang-format on */

#else
#define PERFD_MARKER_BEGIN(name) ((void)0)
#define PERFD_MARKER_END(name) ((void)0)
#endif

#endif
