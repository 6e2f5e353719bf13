// Numbers the code points of a batch of queries, so that tables by letter stay small for any
// Unicode.
#pragma once

#include "items/comparison.h"

namespace knncore {
namespace {

using Text = Span<uint32_t>;

class Alphabet {
 public:
  explicit Alphabet(Comparison& comparison) {
    int64_t wide = 0;
    uint32_t highest = 0;
    for (int64_t q = 0; q < comparison.queries.count; ++q) {
      const Text text = comparison.query<uint32_t>(q);
      for (int64_t i = 0; i < text.length; ++i) {
        wide += text[i] >= kOther;
        highest = max(highest, text[i]);
      }
    }
    if (wide == 0) return;
    shift_ = __builtin_clz(uint32_t(min<int64_t>(wide, highest))) - 1;  // At most half full.
    slots_ = comparison.take<Slot>(int64_t(1) << (32 - shift_));
    for (int64_t q = 0; slots_ && q < comparison.queries.count; ++q) {
      const Text text = comparison.query<uint32_t>(q);
      for (int64_t i = 0; i < text.length; ++i)
        if (text[i] >= kOther)
          if (Slot& slot = slot_of(text[i]); !slot.code) slot = {text[i], size_++ - kOther};
    }
  }

  int64_t size() const { return size_; }

  // Each letter in a query gets a number of its own. Letters in no query may share one.
  KNNCORE_INLINE uint32_t operator()(uint32_t code) const {
    if (__builtin_expect(code < kOther, 1)) return code;
    return kOther + (slots_ ? slot_of(code).number : 0);
  }

 private:
  static constexpr uint32_t kOther = 256;
  struct Slot {
    uint32_t code;
    uint32_t number;
  };

  Slot& slot_of(uint32_t code) const {
    uint32_t i = code * 0x9E3779B1u >> shift_;
    while (slots_[i].code && slots_[i].code != code) i = (i + 1) & (~0u >> shift_);
    return slots_[i];
  }

  Slot* slots_ = nullptr;
  int shift_ = 0;
  uint32_t size_ = kOther + 1;
};

}  // namespace
}  // namespace knncore
