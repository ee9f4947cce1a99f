/* A large real program that links in seconds: LLVM's -O2 pipeline and x86 code generator. */
#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>

/* Writes the object code of a bitcode file to standard output. Returns whether that failed. */
static int compile(LLVMTargetMachineRef machine, const char *path)
{
	LLVMContextRef context = LLVMContextCreate();
	LLVMMemoryBufferRef input, output;
	LLVMModuleRef module;
	char *error;

	if (LLVMCreateMemoryBufferWithContentsOfFile(path, &input, &error) ||
	    LLVMParseBitcodeInContext2(context, input, &module) ||
	    LLVMRunPasses(module, "default<O2>", machine, LLVMCreatePassBuilderOptions()) ||
	    LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &error, &output))
		return 1;

	fwrite(LLVMGetBufferStart(output), LLVMGetBufferSize(output), 1, stdout);
	LLVMDisposeMemoryBuffer(output);
	LLVMDisposeMemoryBuffer(input);
	LLVMContextDispose(context);
	return 0;
}

int main(int argc, char **argv)
{
	const char *triple = "x86_64-pc-linux-gnu";
	LLVMTargetMachineRef machine;
	LLVMTargetRef target;
	char *error;

	LLVMInitializeX86TargetInfo();
	LLVMInitializeX86Target();
	LLVMInitializeX86TargetMC();
	LLVMInitializeX86AsmPrinter();
	if (LLVMGetTargetFromTriple(triple, &target, &error))
		return 1;
	machine = LLVMCreateTargetMachine(target, triple, "x86-64", "", LLVMCodeGenLevelDefault,
					  LLVMRelocPIC, LLVMCodeModelDefault);

	for (int i = 1; i < argc; i++) {
		if (compile(machine, argv[i])) {
			fprintf(stderr, "cannot compile %s\n", argv[i]);
			return 1;
		}
	}
	return 0;
}
