// loop INSTRUCTIONS: runs so many in a loop, apart from those that start and end a program.
#include <cstdint>
#include <cstdlib>

int main(int argc, char** argv) {
  uint64_t rounds = argc == 2 ? std::strtoull(argv[1], nullptr, 10) / 100 : 0;
  if (rounds == 0) return 1;
  // 100 instructions a round. An emulator runs long stretches with no branch fastest.
  asm volatile("1: .rept 98; nop; .endr; subs %0, %0, #1; b.ne 1b" : "+r"(rounds) : : "cc");
  return 0;
}
