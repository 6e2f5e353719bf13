// Boolean measures on packed rows: by population counts for a few queries, and by bit slices for
// many.
#pragma once

#include "items/bit_slices.h"
#include "items/boolean_measures.h"
#include "items/comparison.h"

namespace knncore {
namespace {

// Both readers give a row as whole words, in `room` if it cannot be read where it lies.
struct PackedBytes {
  static int64_t words(int64_t width) { return (width + 7) / 8; }
  static const void* read_row(const Rows& rows, int64_t i, uint64_t* room) {
    const uint8_t* row = row_at(static_cast<const uint8_t*>(rows.values), rows, i);
    if (rows.width % 8 == 0) return row;
    room[rows.width / 8] = 0;
    return memcpy(room, row, rows.width);
  }
};

// Gives null for a row that has another value.
struct ZerosAndOnes {
  static int64_t words(int64_t width) { return (width + 63) / 64; }

  template <class T>
  static uint64_t pack_word(const T* values, int count, uint64_t& others) {
    uint64_t word = 0;
    int j = 0;
    if constexpr (sizeof(T) == 1) {
      for (; j + 8 <= count; j += 8) {
        const uint64_t bytes = read<uint64_t>(values + j);
        others |= bytes & ~0x0101010101010101;
        word |= (bytes * 0x0102040810204080 >> 56) << j;  // The top byte gathers each byte's bit.
      }
    } else {
      for (; j + kLanes <= count; j += kLanes) {
        const Vec x = load(values + j);
        others |= any_bit(Words((x != 0) & (x != 1)));
        word |= uint64_t(not_above(splat(1), x)) << j;
      }
    }
    for (; j < count; ++j) {
      others |= values[j] != 0 && values[j] != 1;
      word |= uint64_t(values[j] != 0) << j;
    }
    return word;
  }

  static const void* read_row(const Rows& rows, int64_t i, uint64_t* room) {
    uint64_t others = 0;
    with_type(rows.values, rows.dtype, [&](auto* values) {
      const auto* row = row_at(values, rows, i);
      for (int64_t j = 0; j < rows.width && !others; j += 64)
        room[j / 64] = pack_word(row + j, min<int64_t>(rows.width - j, 64), others);
    });
    return others ? nullptr : room;
  }
};

template <class M, class Reader>
class Bits {
 public:
  explicit Bits(Comparison& comparison)
      : job_(comparison),
        words_(Reader::words(job_.rows.width)),
        levels_(64 - __builtin_clzll(64 * words_)),
        queries_(job_.take<uint64_t>((job_.queries.count + 1) * words_)),
        room_(queries_ + job_.queries.count * words_),
        askers_(job_.take<Asker>(job_.queries.count)) {}

  int64_t run() {
    int64_t n_true = 0;
    for (int64_t q = 0; q < job_.queries.count; ++q) {
      const void* words = Reader::read_row(job_.queries, q, room_);
      if (!words) return 0;
      memcpy(queries_ + q * words_, words, 8 * words_);
      n_true += askers_[q].n_true = count_both(words, words);
    }
    const bool slices = job_.queries.count >= 8 && job_.rows.count >= kSliceRows / 2;
    return slices && levels_ <= kMostLevels ? by_slices(n_true) : by_words();
  }

 private:
  struct Asker {
    int64_t n_true;
    const uint32_t* offsets;  // Of its true columns in a panel.
    double limit;             // The one that the next two stand for.
    int64_t least_both;
    int64_t least_excess;
  };

  Vec value(Vec both, double in_query, Vec in_row) const {
    return M::finish({both, Vec{}, splat(in_query), in_row}, job_.params);
  }

  KNNCORE_INLINE int64_t count_both(const void* a, const void* b) const {
    int64_t count = 0;
    _Pragma("GCC unroll 4")
    for (int64_t w = 0; w < words_; ++w)
      count += __builtin_popcountll(read<uint64_t>(static_cast<const char*>(a) + 8 * w) &
                                    read<uint64_t>(static_cast<const char*>(b) + 8 * w));
    return count;
  }

  int64_t by_words() {
    constexpr int kBlock = 16;
    uint64_t* rooms = job_.take<uint64_t>(min<int64_t>(kBlock, job_.rows.count) * words_);
    for (int64_t first = 0; rooms && first < job_.rows.count; first += kBlock) {
      const int count = min<int64_t>(kBlock, job_.rows.count - first);
      const void* rows[kBlock];
      double in_row[kBlock] = {}, both[kBlock] = {};
      for (int i = 0; i < count; ++i) {
        if (!(rows[i] = Reader::read_row(job_.rows, first + i, rooms + i * words_))) return first;
        in_row[i] = count_both(rows[i], rows[i]);
      }
      for (int64_t q = 0; q < job_.queries.count; ++q) {
        for (int i = 0; i < count; ++i) both[i] = count_both(queries_ + q * words_, rows[i]);
        for (int i = 0; i < count; i += kLanes)
          job_.put(q, first + i, value(load(both + i), askers_[q].n_true, load(in_row + i)),
                   count - i);
      }
      if (job_.stops_after(job_.queries.count * kBlock * (words_ + 4))) break;
    }
    return job_.rows.count;
  }

  // Lists a query's true columns, padded with the one after the last, which is all false.
  uint32_t* list_columns(const uint64_t* words, uint32_t* out) const {
    const uint32_t* first = out;
    for (int64_t w = 0; w < words_; ++w)
      for (uint64_t bits = words ? words[w] : ~0ull; bits; bits &= bits - 1)
        *out++ = (64 * w + __builtin_ctzll(bits)) * sizeof(Words);
    while ((out - first) % kColumnGroup) *out++ = 64 * words_ * sizeof(Words);
    return out;
  }

  // The least whole number up to `end` that passes, if all above it pass too; `end` if none below
  // does.
  template <class Test>
  static int64_t first_passing(int64_t end, Test passes) {
    int64_t low = 0;
    while (low < end) {
      const int64_t middle = (low + end) / 2;
      passes(middle) ? end = middle : low = middle + 1;
    }
    return end;
  }

  // With a given count in both, a row is nearest if it has no other true column. With a given
  // number that differ, it is nearest if it has all of the query's. Those that differ are the
  // query's true columns less the excess, 2 both - own.
  void set_limit(Asker& asker, double limit) const {
    const double n = asker.n_true;
    asker.limit = limit;
    asker.least_both = first_passing(asker.n_true + 1, [&](double both) {
      return value(splat(both), n, splat(both))[0] <= limit;
    });
    const int64_t too_many = first_passing(64 * words_ + 1, [&](double differing) {
      return value(splat(n), n, splat(n + differing))[0] > limit;
    });
    asker.least_excess = asker.n_true - (too_many - 1);
  }

  bool fill_panel(Words* panel, int64_t first, int64_t count) const {
    uint64_t* cells = reinterpret_cast<uint64_t*>(panel);
    for (int64_t i = 0; i < count; ++i) {
      prefetch_picks(job_.rows, 1, first + i + kRowsAhead, 1);
      const char* row = static_cast<const char*>(Reader::read_row(job_.rows, first + i, room_));
      if (!row) return false;
      for (int64_t w = 0; w < words_; ++w) cells[w * kSliceRows + i] = read<uint64_t>(row + 8 * w);
    }
    for (int64_t w = 0; w < words_; ++w) transpose_bits(panel + 64 * w);
    return true;
  }

  int64_t by_slices(int64_t n_true) {
    Words* panel = job_.take<Words>(64 * words_ + 1);
    uint32_t* all = job_.take<uint32_t>(64 * words_ + n_true + kColumnGroup * job_.queries.count);
    if (job_.lacks_memory()) return 0;
    uint32_t* next = list_columns(nullptr, all);
    for (int64_t q = 0; q < job_.queries.count; ++q) {
      askers_[q].offsets = next;
      askers_[q].limit = kNaN;
      next = list_columns(queries_ + q * words_, next);
    }
    for (int64_t first = 0; first < job_.rows.count; first += kSliceRows) {
      const int64_t count = min<int64_t>(kSliceRows, job_.rows.count - first);
      if (!fill_panel(panel, first, count)) return first;
      Counts own;
      Words own_fields[16];
      count_columns(panel, all, 64 * words_, levels_, &own);
      for (int i = 0; i < 16; ++i) own_fields[i] = fields_at(own, levels_, i);
      for (int64_t q = 0; q < job_.queries.count; ++q) ask(q, panel, own, own_fields, first, count);
      if (job_.stops_after(n_true + 100 * job_.queries.count)) break;
    }
    return job_.rows.count;
  }

  void ask(int64_t q, const Words* panel, const Counts& own, const Words* own_fields, int64_t first,
           int64_t count) {
    Asker& asker = askers_[q];
    Counts both;
    count_columns(panel, asker.offsets, round_up(asker.n_true, kColumnGroup), levels_, &both);
    Words wanted = ~Words{};
    if (const double limit = job_.limit(q); limit < kInfinity) {
      if (limit != asker.limit) set_limit(asker, limit);
      wanted = reaching(both, own, levels_, asker.least_both, asker.least_excess);
      if (!any_bit(wanted)) return;
    }
    for (int i = 0; i < 16; ++i) {
      if (!any_bit((wanted >> i) & kEverySixteenth)) continue;
      const Words fields = fields_at(both, levels_, i);
      KNNCORE_UNROLL
      for (int which = 0; which < 4; ++which) {
        const int64_t row = (16 * which + i) * kLanes;
        job_.put(q, first + row,
                 value(field(fields, which), asker.n_true, field(own_fields[i], which)),
                 count - row);
      }
    }
  }

  Comparison& job_;
  const int64_t words_;
  const int levels_;
  uint64_t* const queries_;
  uint64_t* const room_;
  Asker* const askers_;
};

}  // namespace
}  // namespace knncore
