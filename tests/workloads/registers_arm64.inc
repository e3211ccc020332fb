// Assembly macros that load or store registers, from x19 on, and move x19 past them.
        .arch   armv8-a+sve

        .macro  each_general operation
        .irp    n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18
        \operation x\n, [x19], #8
        .endr
        .endm

        .macro  each_vector operation
        .irp    n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
        \operation q\n, [x19], #16
        .endr
        .endm

        .macro  each_sve operation
        .irp    n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
        \operation z\n, [x19]
        addvl   x19, x19, #1
        .endr
        .irp    n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
        \operation p\n, [x19]
        addpl   x19, x19, #1
        .endr
        .endm

        .section .note.GNU-stack, "", %progbits
        .text
