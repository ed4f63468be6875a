  .section .rodata
  .global BEGIN, END
BEGIN:
  .incbin FILE
END:
  .section .note.GNU-stack, "", %progbits
