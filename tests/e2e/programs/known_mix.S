/*
 * Loops for ever over 32 instructions, whose branches are known by construction. Taken in each turn:
 *
 *   COND 5 (3 forward, 2 backward), UNCOND 3, IND 1, CALL 3, IND_CALL 2, RET 5: 19 in all.
 *
 * Of those, 4 cross a 4 KiB page and 2 a 2 MiB area. Another 4 conditionals are not taken.
 * Build with -nostdlib -static.
 */
	.macro	function name
	.type	\name, @function
\name:	ret
	.size	\name, . - \name
	.endm

	.macro	skip jump
	\jump	1f
	ud2
1:
	.endm

	.text
	.balign	0x200000
	.globl	_start
	.type	_start, @function
_start:
	lea	near(%rip), %rbx
	lea	next_page(%rip), %rbp
	lea	.Llanding(%rip), %r12
.Lturn:
	xor	%eax, %eax
	jnz	.Lnever
	skip	jz
	jc	.Lnever
	skip	jnc
	js	.Lnever
	skip	jns

	call	near
	call	next_page
	call	next_area
	call	*%rbx
	call	*%rbp

	skip	jmp
	jmp	*%r12
.Lnever:
	ud2
.Llanding:
	mov	$3, %ecx
2:	dec	%ecx
	jnz	2b
	skip	jmp
	.rept	4
	nop
	.endr
	jmp	.Lturn
	.size	_start, . - _start

	function near
	.balign	0x1000
	function next_page
	.balign	0x200000
	function next_area

	.section .note.GNU-stack, "", @progbits
