/* A 32-bit program that only spins. Build with -m32 -nostdlib -static. */
	.globl	_start
_start:	jmp	_start

	.section .note.GNU-stack, "", @progbits
