#include "textflag.h"

TEXT toSandboxCheck<>(SB),NOSPLIT,$0-0
	JMP	libc_sandbox_check(SB)
GLOBL	·sandboxCheck(SB), RODATA, $8
DATA	·sandboxCheck(SB)/8, $toSandboxCheck<>(SB)

TEXT toFsyncVolume<>(SB),NOSPLIT,$0-0
	JMP	libc_fsync_volume_np(SB)
GLOBL	·fsyncVolume(SB), RODATA, $8
DATA	·fsyncVolume(SB)/8, $toFsyncVolume<>(SB)
