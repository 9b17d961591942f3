#include "textflag.h"

// func Block(p unsafe.Pointer)
TEXT ·Block(SB), NOSPLIT|NOFRAME, $0-8
	MOVD p+0(FP), R0
	SUB  $8, R0
	PRFM (R0), PLDL1KEEP
	PRFM 32(R0), PLDL1KEEP
	RET

// func Words(p, q unsafe.Pointer)
TEXT ·Words(SB), NOSPLIT|NOFRAME, $0-16
	MOVD p+0(FP), R0
	MOVD q+8(FP), R1
	PRFM (R0), PLDL1KEEP
	PRFM (R1), PLDL1KEEP
	RET
