// The cell list's kernel: the later rows near one row. knncore/_search/grid.py says why it is
// exact.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

class NearRows {
  using Floats = Lanes<float>;
  using Ranks = Lanes<int32_t>;
  static constexpr int kWidth = 2 * kLanes, kAtOnce = 16;

 public:
  NearRows(const Grid& grid, int64_t slot, int64_t* out) : grid_(grid), slot_(slot), out_(out) {}

  KNNCORE_INLINE int64_t* list() {
    const uint32_t cell = grid_.cells[slot_], across = grid_.counts[0], along = grid_.counts[1];
    const int64_t x = cell % across, y = cell / across % along, z = cell / across / along;
    const int64_t low = x - kGridSteps, high = x + kGridSteps;
    const bool is_inside = !(turns(0, low) | turns(0, high) | turns(1, y - 1) | turns(1, y + 1) |
                             turns(2, z - 1) | turns(2, z + 1));
    move(0, 0, 0);
    for (int64_t k = z - 1; k <= z + 1; ++k)
      for (int64_t j = y - 1; j <= y + 1; ++j) {
        if (is_inside) {
          const int32_t* starts = grid_.starts + (k * along + j) * across;
          meet(starts[low], starts[high + 1]);
          continue;
        }
        const int round_y = turns(1, j), round_z = turns(2, k);
        if (!can_turn(1, round_y) || !can_turn(2, round_z)) continue;
        const int64_t line = (k - round_z * grid_.counts[2]) * along + j - round_y * int64_t{along};
        const int32_t* starts = grid_.starts + line * across;
        for (int64_t round_x = turns(0, low); round_x <= turns(0, high); ++round_x) {
          if (!can_turn(0, round_x)) continue;
          move(round_x, round_y, round_z);
          meet(starts[max<int64_t>(low - round_x * across, 0)],
               starts[min<int64_t>(high - round_x * across + 1, across)]);
        }
      }
    return out_;
  }

 private:
  // How often a place on an axis has gone round it.
  int turns(int axis, int64_t at) const { return (at >= grid_.counts[axis]) - (at < 0); }
  bool can_turn(int axis, int count) const { return !count || grid_.is_periodic[axis]; }

  KNNCORE_INLINE void move(int x, int y, int z) {
    KNNCORE_UNROLL
    for (int j = 0; j < 3; ++j) {
      const float* step = grid_.turns + j;
      const float shift = x || y || z ? x * step[0] + y * step[3] + z * step[6] : 0;
      point_[j] = (grid_.coordinates[j * grid_.stride + slot_] - shift) - Floats{};
    }
  }

  // Both loops take fixed strides past their ends, so that few branches are mispredicted.
  KNNCORE_INLINE void meet(int64_t first, int64_t end) {
    const Ranks rank = Ranks{} + grid_.ranks[slot_];
    for (; first < end; first += 64) {
      const int count = min<int64_t>(end - first, 64);
      uint64_t bits = 0;
      for (int i = 0; i < count;) {
        KNNCORE_UNROLL
        for (int v = 0; v < kAtOnce / kWidth; ++v, i += kWidth) {
          const float* values = grid_.coordinates + first + i;
          const Floats squares = square(read<Floats>(values) - point_[0]) +
                                 square(read<Floats>(values + grid_.stride) - point_[1]) +
                                 square(read<Floats>(values + 2 * grid_.stride) - point_[2]);
          const Ranks is_later = read<Ranks>(grid_.ranks + first + i) > rank;
          bits |= uint64_t{true_lanes(is_later & (squares <= grid_.squared_reach))} << i;
        }
      }
      bits &= ~uint64_t{0} >> (64 - count);
      int64_t* next = std::exchange(out_, out_ + __builtin_popcountll(bits));
      do {
        KNNCORE_UNROLL
        for (int i = 0; i < kGridOverrun; ++i, bits &= bits - 1)
          *next++ = grid_.positions[first + __builtin_ctzll(bits | uint64_t{1} << 63)];
      } while (bits);
    }
  }

  const Grid grid_;
  const int64_t slot_;
  int64_t* out_;
  Floats point_[3];
};

int64_t later_neighbours(const Grid* grid, int64_t slot, int64_t* positions) {
  return NearRows(*grid, slot, positions).list() - positions;
}

}  // namespace
}  // namespace knncore
