// Six programs of other shapes than those of peers/suite.cpp, for both peers. Their twins are in src/more.rs.
#include "peers/harness.hpp"

// A 5 x 5 filter on bytes, with the edges repeated.
Result blur(double scale) {
  int h = 2001 * std::sqrt(scale), w = 3001 * std::sqrt(scale);
  Array<uint8_t> In(size_t(h) * w, [](size_t i) { return hash(i, 1) & 255; }), Out(size_t(h) * w);
  uint8_t *in = In.data, *out = Out.data;
  double ms = measure([=] {
    parallel_for(h, w, KERNEL(size_t y, size_t x) {
      uint32_t sum = 0;
      for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++) {
          int row = int(y) + dy, col = int(x) + dx;
          row = row < 0 ? 0 : row > h - 1 ? h - 1 : row, col = col < 0 ? 0 : col > w - 1 ? w - 1 : col;
          sum += in[size_t(row) * w + col];
        }
      out[y * w + x] = sum / 25;
    });
  });
  return {ms, Out.checksum()};
}

Result transpose(double scale) {
  size_t h = 2503 * std::sqrt(scale), w = 3001 * std::sqrt(scale);
  Array<float> In(h * w, [](size_t i) { return uniform(i, 1); }), Out(h * w);
  float *in = In.data, *out = Out.data;
  double ms = measure([=] { parallel_for(w, h, KERNEL(size_t y, size_t x) { out[y * h + x] = in[x * w + y]; }); });
  return {ms, Out.checksum()};
}

struct Point { float x, y, z; };

// The nearest of 32 centres for each point, and the size of each cluster.
Result kmeans(double scale) {
  size_t n = 1000003 * scale, k = 32;
  auto point = [](uint32_t seed) { return [=](size_t i) { return Point{uniform(i, seed), uniform(i, seed + 1), uniform(i, seed + 2)}; }; };
  Array<Point> Points(n, point(1)), Centres(k, point(4));
  Array<uint32_t> Sizes(k);
  Point *points = Points.data, *centres = Centres.data;
  uint32_t *sizes = Sizes.data;
  double ms = measure([=] {
    parallel_for(k, KERNEL(size_t i) { sizes[i] = 0; });
    parallel_for(n, DEVICE_ONLY(size_t i) {
      Point p = points[i];
      float least = INFINITY;
      uint32_t best = 0;
      for (size_t c = 0; c < k; c++) {
        float dx = p.x - centres[c].x, dy = p.y - centres[c].y, dz = p.z - centres[c].z, d = dx * dx + dy * dy + dz * dz;
        if (d < least) least = d, best = c;
      }
      atomic_increment(&sizes[best]);
    });
  });
  return {ms, Sizes.checksum()};
}

// One work-item for each row of 100.
Result softmax(double scale) {
  size_t rows = 60001 * scale, w = 100;
  Array<float> In(rows * w, [](size_t i) { return 8 * uniform(i, 1); }), Out(rows * w);
  float *in = In.data, *out = Out.data;
  double ms = measure([=] {
    parallel_for(rows, KERNEL(size_t y) {
      float top = -INFINITY, sum = 0;
      for (size_t x = 0; x < w; x++) top = fmaxf(top, in[y * w + x]);
      for (size_t x = 0; x < w; x++) sum += expf(in[y * w + x] - top);
      for (size_t x = 0; x < w; x++) out[y * w + x] = expf(in[y * w + x] - top) / sum;
    });
  });
  return {ms, Out.checksum()};
}

// Ten kick-and-drift steps, each with a kernel for the velocity and one for the position, and the energy at the end.
Result springs(double scale) {
  size_t n = 4000037 * scale;
  Array<float> X(n, [](size_t i) { return uniform(i, 1); }), V(n), K(n, [](size_t i) { return 1 + uniform(i, 2); });
  Array<double> Energy(1);
  float *x = X.data, *v = V.data, *k = K.data, dt = 0.01f;
  double *energy = Energy.data;
  double ms = measure([=] {
    for (int step = 0; step < 10; step++) {
      parallel_for(n, KERNEL(size_t i) { v[i] -= dt * k[i] * x[i]; });
      parallel_for(n, KERNEL(size_t i) { x[i] += dt * v[i]; });
    }
    sum_into(energy, n, KERNEL(size_t i) { return double(v[i] * v[i] + k[i] * x[i] * x[i]); });
  });
  return {ms, Energy.checksum()};
}

DEVICE_FN uint32_t scramble(uint32_t x) {
  x = (x ^ x >> 16) * 0x7FEB352Du;
  x = (x ^ x >> 15) * 0x846CA68Bu;
  return x ^ x >> 16;
}

// Counts the random points that fall in a circle.
Result monte_carlo(double scale) {
  size_t n = 30000001 * scale;
  Array<uint64_t> Hits(1);
  uint64_t *hits = Hits.data;
  double ms = measure([=] {
    sum_into(hits, n, KERNEL(size_t i) {
      uint32_t a = scramble(uint32_t(i)), b = scramble(a);
      float x = float(a >> 8) / 16777216.0f, y = float(b >> 8) / 16777216.0f;
      return uint64_t(x * x + y * y < 1.0f);
    });
  });
  return {ms, Hits.checksum()};
}

int main(int argc, char **argv) {
  return run_programs({{"blur", blur}, {"transpose", transpose}, {"kmeans", kmeans}, {"softmax", softmax},
                       {"springs", springs}, {"monte_carlo", monte_carlo}},
                      argc, argv);
}
