// Boolean measures on packed rows: by population counts for a few queries, and by bit slices for
// many.
#pragma once

#include "items/bit_counts.h"
#include "items/bit_slices.h"
#include "items/boolean_measures.h"
#include "items/comparison.h"

namespace knncore {
namespace {

// Both readers return a row as whole words. They copy it to `room` if it cannot be read in place.
struct PackedBytes {
  static int64_t words(int64_t width) { return (width + 7) / 8; }
  static bool is_in_place(const Rows& rows) { return rows.width % 8 == 0; }
  static const void* read_row(const Rows& rows, int64_t i, uint64_t* room) {
    const uint8_t* row = row_at(static_cast<const uint8_t*>(rows.values), rows, i);
    if (is_in_place(rows)) return row;
    room[rows.width / 8] = 0;
    return memcpy(room, row, rows.width);
  }
};

// Returns null for a row that has a value other than 0 and 1.
struct ZerosAndOnes {
  static int64_t words(int64_t width) { return (width + 63) / 64; }
  static bool is_in_place(const Rows&) { return false; }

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

// Only the members that compute values are templates of the measure. All measures share the rest.
template <class Reader>
class BitCounter {
 public:
  KNNCORE_NOINLINE explicit BitCounter(Comparison& comparison)
      : job_(comparison),
        words_(Reader::words(job_.rows.width)),
        levels_(64 - __builtin_clzll(64 * words_)),
        queries_(job_.take<uint64_t>((job_.queries.count + 1) * words_)),
        room_(queries_ + job_.queries.count * words_),
        askers_(job_.take<Asker>(job_.queries.count)) {}

  template <class M>
  int64_t run_with() {
    if (!read_queries()) return 0;
    const bool slices = job_.queries.count >= 8 && job_.rows.count >= kSliceRows / 2;
    return slices && levels_ <= kMostLevels ? by_slices<M>() : by_words<M>();
  }

 private:
  struct Asker {
    int64_t n_true;
    const uint32_t* offsets;  // Of its true columns in a panel.
    double limit;             // The next two were derived from this limit.
    int64_t least_both;
    int64_t least_excess;
  };

  // Returns false if the reader refuses a query.
  KNNCORE_NOINLINE bool read_queries() {
    for (int64_t q = 0; q < job_.queries.count; ++q) {
      const void* words = Reader::read_row(job_.queries, q, room_);
      if (!words) return false;
      memcpy(queries_ + q * words_, words, 8 * words_);
      for (int64_t w = 0; w < words_; ++w)
        askers_[q].n_true += __builtin_popcountll(queries_[q * words_ + w]);
      n_true_ += askers_[q].n_true;
    }
    return true;
  }

  // Returns false if the reader refuses one of the rows. The last is repeated to fill the block.
  KNNCORE_NOINLINE bool read_block(int64_t first, int count, uint64_t* rooms,
                                   const void** rows) const {
    const Rows stored = job_.rows;
    const int64_t words = words_;
    if (Reader::is_in_place(stored) && !stored.picks && count == kCountedRows) {
      const char* row = static_cast<const char*>(Reader::read_row(stored, first, rooms));
      for (int i = 0; i < kCountedRows; ++i) rows[i] = row + 8 * i * words;
      return true;
    }
    for (int i = 0; i < kCountedRows; ++i) {
      rows[i] = i < count ? Reader::read_row(stored, first + i, rooms + i * words) : rows[i - 1];
      if (!rows[i]) return false;
    }
    return true;
  }

  // Lists a query's true columns, padded with an extra column that is false in every row.
  uint32_t* list_columns(const uint64_t* words, uint32_t* out) const {
    const uint32_t* first = out;
    for (int64_t w = 0; w < words_; ++w)
      for (uint64_t bits = words ? words[w] : ~0ull; bits; bits &= bits - 1)
        *out++ = (64 * w + __builtin_ctzll(bits)) * sizeof(Words);
    while ((out - first) % kColumnGroup) *out++ = 64 * words_ * sizeof(Words);
    return out;
  }

  // Lists all columns, and after them those of each query.
  KNNCORE_NOINLINE void list_all_columns(uint32_t* out) {
    out = list_columns(nullptr, out);
    for (int64_t q = 0; q < job_.queries.count; ++q) {
      askers_[q].offsets = out;
      askers_[q].limit = kNaN;
      out = list_columns(queries_ + q * words_, out);
    }
  }

  KNNCORE_NOINLINE bool fill_panel(Words* panel, int64_t first, int64_t count) const {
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

  template <class M>
  Vec value(Vec both, double in_query, Vec in_row) const {
    return M::finish({both, Vec{}, splat(in_query), in_row}, job_.params);
  }

  template <class M>
  int64_t by_words() {
    uint64_t* rooms = job_.take<uint64_t>(min<int64_t>(kCountedRows, job_.rows.count) * words_);
    for (int64_t first = 0; rooms && first < job_.rows.count; first += kCountedRows) {
      const int count = min<int64_t>(kCountedRows, job_.rows.count - first);
      const void* rows[kCountedRows];
      // Hamming distance needs one count, where the others need two.
      constexpr bool kDiffers = std::is_same_v<M, Boolean<Matching>>;
      double in_row[kCountedRows], counts[kCountedRows];
      if (!read_block(first, count, rooms, rows)) return first;
      if (!kDiffers) count_block<Bitwise::ROW>(queries_, rows, words_, in_row);
      for (int64_t q = 0; q < job_.queries.count; ++q) {
        count_block<kDiffers ? Bitwise::XOR : Bitwise::AND>(queries_ + q * words_, rows, words_,
                                                            counts);
        for (int i = 0; i < count; i += kLanes)
          job_.put(q, first + i,
                   kDiffers ? value<M>(Vec{}, 0, load(counts + i))
                            : value<M>(load(counts + i), askers_[q].n_true, load(in_row + i)),
                   count - i);
      }
      if (job_.stops_after(job_.queries.count * kCountedRows * (words_ + 4))) break;
    }
    return job_.rows.count;
  }

  // Binary search for the least whole number below `end` that passes, or `end` if none does. Every
  // number above one that passes must pass too.
  template <class Test>
  static int64_t first_passing(int64_t end, Test passes) {
    int64_t low = 0;
    while (low < end) {
      const int64_t middle = (low + end) / 2;
      passes(middle) ? end = middle : low = middle + 1;
    }
    return end;
  }

  // Turns a limit on the distance into two tests on counts. For a given count of columns true in
  // both, the nearest row has no other true column. For a given number of differing columns, none
  // is nearer than if all of the query's were in both. That number is the query's count less the
  // excess, which is twice the count in both less the row's own count.
  template <class M>
  void set_limit(Asker& asker, double limit) const {
    const double n = asker.n_true;
    asker.limit = limit;
    limit *= 1 + 0x1p-48;  // For the rounding of two values.
    asker.least_both = first_passing(asker.n_true + 1, [&](double both) {
      return value<M>(splat(both), n, splat(both))[0] <= limit;
    });
    const int64_t too_many = first_passing(64 * words_ + 1, [&](double differing) {
      return min(value<M>(splat(n), n, splat(n + differing))[0],
                 value<M>(splat(n), n + differing, splat(n))[0]) > limit;
    });
    asker.least_excess = asker.n_true - (too_many - 1);
  }

  template <class M>
  int64_t by_slices() {
    Words* panel = job_.take<Words>(64 * words_ + 1);
    uint32_t* all = job_.take<uint32_t>(64 * words_ + n_true_ + kColumnGroup * job_.queries.count);
    if (job_.lacks_memory()) return 0;
    list_all_columns(all);
    for (int64_t first = 0; first < job_.rows.count; first += kSliceRows) {
      const int64_t count = min<int64_t>(kSliceRows, job_.rows.count - first);
      if (!fill_panel(panel, first, count)) return first;
      Counts own;
      Words own_fields[16];
      count_columns(panel, all, 64 * words_, levels_, &own);
      for (int i = 0; i < 16; ++i) own_fields[i] = fields_at(own, levels_, i);
      for (int64_t q = 0; q < job_.queries.count; ++q)
        ask<M>(q, panel, own, own_fields, first, count);
      if (job_.stops_after(n_true_ + 100 * job_.queries.count)) break;
    }
    return job_.rows.count;
  }

  template <class M>
  void ask(int64_t q, const Words* panel, const Counts& own, const Words* own_fields, int64_t first,
           int64_t count) {
    Asker& asker = askers_[q];
    Counts both;
    count_columns(panel, asker.offsets, round_up(asker.n_true, kColumnGroup), levels_, &both);
    Words wanted = ~Words{};
    if (const double limit = job_.limit(q); limit < kInfinity) {
      if (limit != asker.limit) set_limit<M>(asker, limit);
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
                 value<M>(field(fields, which), asker.n_true, field(own_fields[i], which)),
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
  int64_t n_true_ = 0;  // In all queries.
};

template <class M, class Reader>
struct Bits : BitCounter<Reader> {
  using BitCounter<Reader>::BitCounter;
  int64_t run() { return this->template run_with<M>(); }
};

}  // namespace
}  // namespace knncore
