// See registers_arm64.cc.
#include "tests/workloads/registers_arm64.inc"

        .macro  pass name, import, each
        .globl  \name
        .type   \name, %function
\name:
        stp     x19, x20, [sp, #-32]!
        str     x30, [sp, #16]
        mov     x19, x0
        mov     x20, x1
        each_general ldr
        \each   ldr
        mov     x19, x20
        bl      \import
        sub     x0, x19, x20
        ldr     x30, [sp, #16]
        ldp     x19, x20, [sp], #32
        ret
        .endm

        .variant_pcs StoreSveRegisters
        pass    PassRegisters, StoreRegisters, each_vector
        pass    PassSveRegisters, StoreSveRegisters, each_sve
