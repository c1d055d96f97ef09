#include "textflag.h"

TEXT toTaskSelf<>(SB),NOSPLIT,$0-0
	JMP	libc_mach_task_self(SB)
GLOBL	·taskSelf(SB), RODATA, $8
DATA	·taskSelf(SB)/8, $toTaskSelf<>(SB)

TEXT toSpecialPort<>(SB),NOSPLIT,$0-0
	JMP	libc_task_get_special_port(SB)
GLOBL	·specialPort(SB), RODATA, $8
DATA	·specialPort(SB)/8, $toSpecialPort<>(SB)

TEXT toBootstrapLookUp<>(SB),NOSPLIT,$0-0
	JMP	libc_bootstrap_look_up(SB)
GLOBL	·bootstrapLookUp(SB), RODATA, $8
DATA	·bootstrapLookUp(SB)/8, $toBootstrapLookUp<>(SB)
