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
