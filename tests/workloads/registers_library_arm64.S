// The imports of registers_arm64.cc.
#include "tests/workloads/registers_arm64.inc"

        .macro  store name, each
        .globl  \name
        .type   \name, %function
\name:
        each_general str
        \each   str
        ret
        .endm

        .variant_pcs StoreSveRegisters
        store   StoreRegisters, each_vector
        store   StoreSveRegisters, each_sve
