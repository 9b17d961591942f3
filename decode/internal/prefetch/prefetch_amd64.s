#include "textflag.h"

// func Block(p unsafe.Pointer)
TEXT ·Block(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ p+0(FP), AX
	PREFETCHT0 -8(AX)
	PREFETCHT0 24(AX)
	RET

// func Words(p, q unsafe.Pointer)
TEXT ·Words(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ p+0(FP), AX
	MOVQ q+8(FP), BX
	PREFETCHT0 (AX)
	PREFETCHT0 (BX)
	RET

// func Blocks(ps []*uint64)
TEXT ·Blocks(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ ps_base+0(FP), AX
	MOVQ ps_len+8(FP), CX
	JMP  test

loop:
	MOVQ (AX), BX
	PREFETCHT0 -8(BX)
	PREFETCHT0 24(BX)
	ADDQ $8, AX

test:
	SUBQ $1, CX
	JGE  loop
	RET

// func Range(words []uint64)
TEXT ·Range(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ words_base+0(FP), AX
	MOVQ words_len+8(FP), CX

loop:
	PREFETCHT0 (AX)
	ADDQ $64, AX
	SUBQ $8, CX
	JGT  loop
	RET
