// Counting with one bit of a vector for each row.
//
// A panel of rows is transposed, so that a vector holds one column of all of them. Adding
// the columns where a query is true then counts, for every row at once, the columns true in both.
// That takes five logical operations a column, and nothing where the query is false.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

constexpr int kSliceRows = 64 * kLanes;  // Bit i of lane l belongs to row i * kLanes + l.
constexpr int kMostLevels = 16;
constexpr int kColumnGroup = 8;

// In each lane, bit i of words[j] changes places with bit j of words[i].
inline void transpose_bits(Words* words) {
  uint64_t low = 0xFFFFFFFF;
  KNNCORE_UNROLL
  for (int half = 32; half; half /= 2, low ^= low << half)
    for (int first = 0; first < 64; first += 2 * half)
      for (int i = first; i < first + half; ++i) {
        const Words swapped = ((words[i] >> half) ^ words[i + half]) & low;
        words[i] ^= swapped << half;
        words[i + half] ^= swapped;
      }
}

// A number for each row: bits[level] has its bit of value 2^level.
struct Counts {
  Words bits[kMostLevels + 3];
};

// Adds 2^Level columns to the lowest Level bits, and returns the carry (Harley and Seal's method).
template <int Level>
KNNCORE_INLINE Words add_columns(const char* columns, const uint32_t* offsets, Words* bits) {
  if constexpr (Level == 0) {
    return *reinterpret_cast<const Words*>(columns + *offsets);
  } else {
    const Words a = add_columns<Level - 1>(columns, offsets, bits);
    const Words b = add_columns<Level - 1>(columns, offsets + (1 << (Level - 1)), bits);
    const Words odd = a ^ b, carry = (a & b) | (odd & bits[Level - 1]);
    bits[Level - 1] ^= odd;
    return carry;
  }
}

// `offsets` are in bytes, and their number is a multiple of kColumnGroup. No count reaches
// 2^levels.
inline void count_columns(const Words* panel, const uint32_t* offsets, int64_t count, int levels,
                          Counts* out) {
  constexpr int kLow = 6;
  const char* columns = reinterpret_cast<const char*>(panel);
  Words low[kLow] = {};
  for (int level = kLow; level < levels + 3; ++level) out->bits[level] = Words{};
  const auto carry_up = [&](Words carry) {
    for (int level = kLow; level < levels; ++level) carry &= ~(out->bits[level] ^= carry);
  };
  for (; count >= 64; count -= 64, offsets += 64)
    carry_up(add_columns<kLow>(columns, offsets, low));
  for (; count > 0; count -= kColumnGroup, offsets += kColumnGroup) {
    Words carry = add_columns<3>(columns, offsets, low);
    KNNCORE_UNROLL
    for (int level = 3; level < kLow; ++level) carry &= ~(low[level] ^= carry);
    carry_up(carry);
  }
  KNNCORE_UNROLL
  for (int level = 0; level < kLow; ++level) out->bits[level] = low[level];
}

KNNCORE_INLINE Words borrow_of(Words a, Words b, Words borrow) {
  return (~a & b) | (~(a ^ b) & borrow);
}

// The rows where both >= least_both and 2 both - own >= least_excess. Neither constant is larger in
// magnitude than 2^levels, so levels + 3 bits hold each difference with its sign.
inline Words reaching(const Counts& both, const Counts& own, int levels, int64_t least_both,
                      int64_t least_excess) {
  Words below = {}, borrow = {}, second_borrow = {}, sign = {};
  for (int level = 0; level < levels + 3; ++level) {
    below = (least_both >> level & 1) ? below | ~both.bits[level] : below & ~both.bits[level];
    const Words twice = level ? both.bits[level - 1] : Words{};
    const Words excess = twice ^ own.bits[level] ^ borrow;
    const Words least = Words{} - uint64_t(least_excess >> level & 1);
    borrow = borrow_of(twice, own.bits[level], borrow);
    sign = excess ^ least ^ second_borrow;
    second_borrow = borrow_of(excess, least, second_borrow);
  }
  return ~(below | sign);
}

constexpr uint64_t kEverySixteenth = 0x0001000100010001;

// The counts at bits i, i + 16, i + 32 and i + 48, as the four 16-bit fields of each lane.
KNNCORE_INLINE Words fields_at(const Counts& counts, int levels, int i) {
  Words fields = {};
  for (int level = levels - 1; level >= 0; --level)
    fields = (fields + fields) | ((counts.bits[level] >> i) & kEverySixteenth);
  return fields;
}

KNNCORE_INLINE Vec field(Words fields, int which) {
  return as_doubles((fields >> (16 * which)) & 0xFFFF);
}

}  // namespace
}  // namespace knncore
