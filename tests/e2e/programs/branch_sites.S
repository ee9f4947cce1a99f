/* One labelled branch of each type. It is looked at, never run. */
	.globl	_start
	.type	_start, @function
_start:
site_COND:	jne	_start
site_UNCOND:	jmp	_start
site_IND:	notrack jmp *%rax
site_CALL:	call	_start
site_IND_CALL:	call	*8(%r12)
site_RET:	repz ret
site_none:	nop
	.size	_start, . - _start

	.section .note.GNU-stack, "", @progbits
