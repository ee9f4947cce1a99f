/* Markers as other headers write them, and bytes that only look like one. */
	.intel_syntax noprefix

.macro function name
	.type \name, @function
\name:
.endm

.macro end_of name
	ret
	.size \name, . - \name
.endm

.macro iaca number
	mov ebx, \number
	.byte 0x64, 0x67, 0x90
.endm

	function classic
	ud2
	iaca 111
	imul rax, rax
	iaca 222
	ud2
	end_of classic

	function microsoft
	mov byte ptr gs:[111], 111
	add rax, rdi
	mov byte ptr gs:[222], 222
	end_of microsoft

	function rotated
	jmp 2f
1:	dec rdi
	iaca 222
	ret
2:	iaca 111
	inc rsi
	jmp 1b
	.size rotated, . - rotated

	function operand
	movabs rax, 0x9067640000006fbb
	end_of operand

	function stray
	iaca 222
	end_of stray

	function endless
	iaca 111
	neg rax
	end_of endless
