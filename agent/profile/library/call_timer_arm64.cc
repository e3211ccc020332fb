#include <algorithm>

#include "agent/profile/library/call_timer.h"

namespace corecast::profile {
namespace {

// Code built with -mbranch-protection signs the return address that it saves.
uintptr_t WithoutSignature(uintptr_t address) {
  register uintptr_t x30 asm("x30") = address;
  asm("xpaclri" : "+r"(x30));  // Does nothing on a processor that can't sign.
  return x30;
}

// Where it is saved in that part of the stack, or null.
const uintptr_t* FindReturnAddress(uintptr_t from, uintptr_t to, uintptr_t address) {
  const auto* const end = reinterpret_cast<const uintptr_t*>(to);
  const uintptr_t* const found = std::ranges::find(reinterpret_cast<const uintptr_t*>(from), end,
                                                   WithoutSignature(address), WithoutSignature);
  return found == end ? nullptr : found;
}

// What precedes a saved return address: the caller's frame pointer, if the function keeps one.
uintptr_t WordBefore(const uintptr_t* saved, uintptr_t stack) {
  return reinterpret_cast<uintptr_t>(saved) > stack ? saved[-1] : 0;
}

}  // namespace

// GCC saves a return address at the bottom of its function's frame, so a large frame has it below
// the top call whoever called. Then the frame pointers tell, in code that keeps them.
bool CallTimer::IsCalledFromAboveTop(const Entrance& entrance) const {
  constexpr uintptr_t kLargestArguments = 256;  // Bytes between the stack and the frame pointer.
  const uintptr_t* const own =
      FindReturnAddress(entrance.stack, top_->stack, entrance.return_address);
  if (own == nullptr) return true;
  const Frame* outer = top_;
  while (outer->stack == top_->stack) --outer;
  if (outer->stack - top_->stack > kLargestSearchedFrame) return false;
  const uintptr_t* const tops = FindReturnAddress(top_->stack, outer->stack, top_->return_address);
  if (tops == nullptr) return true;  // Its frame has been written over.
  const uintptr_t caller = WordBefore(own, entrance.stack);
  const uintptr_t tops_caller = WordBefore(tops, top_->stack);
  if (tops_caller <= top_->stack || caller < tops_caller) return false;
  for (; outer->stack <= caller && outer->stack - top_->stack <= kLargestSearchedFrame; --outer) {
    if (caller - outer->stack <= kLargestArguments &&
        WithoutSignature(reinterpret_cast<const uintptr_t*>(caller)[1]) ==
            WithoutSignature(outer->return_address)) {
      return true;
    }
  }
  return false;
}

}  // namespace corecast::profile
