// The innermost loops on CUDA: one thread per ray or voxel, with z or the row running fastest.
// Layouts and tables are those of operator.py; the penalty is described in backend.py.

#define KERNEL extern "C" __global__ void
#define THREAD_OF(count)                                                      \
    const long long id = (long long)blockIdx.x * blockDim.x + threadIdx.x;    \
    if (id >= (count)) return

// Joseph's method for one ray: a bilinear sample in each slab across its dominant axis.
// Returns the line integral, or with SCATTER adds `value` along the ray instead.
template <bool SCATTER>
__device__ float joseph(float* volume, int nx, int ny, int nz, const double* rays, const double* spacing,
                        int columns, int rows, long long id, float value) {
    const double* ray = rays + id / rows / columns * 12;
    const int column = id / rows % columns, row = id % rows;
    const int size[3] = {nx, ny, nz};
    const long long stride[3] = {(long long)ny * nz, nz, 1};
    double aim[3], length = 0, longest = 0;
    int a = 0;
    for (int axis = 0; axis < 3; ++axis) {
        aim[axis] = ray[3 + axis] + column * ray[6 + axis] + row * ray[9 + axis] - ray[axis];
        const double extent = fabs(aim[axis]) * spacing[axis];
        length += extent * extent;
        if (extent > longest) { longest = extent; a = axis; }
    }
    const int b = a == 0 ? 1 : 0, c = a == 2 ? 1 : 2;
    const float step = sqrt(length) / fabs(aim[a]);
    const float slope_b = aim[b] / aim[a], start_b = ray[b] - ray[a] * aim[b] / aim[a];
    const float slope_c = aim[c] / aim[a], start_c = ray[c] - ray[a] * aim[c] / aim[a];
    const int size_b = size[b], size_c = size[c];
    const long long stride_a = stride[a], stride_b = stride[b], stride_c = stride[c];
    const double nearest = fmin(fmax(ray[a] + 0.01 * aim[a], -1.0), (double)size[a]);  // in front of the source
    const int first = aim[a] > 0 ? (int)fmax(ceil(nearest), 0.0) : 0;
    const int last = aim[a] > 0 ? size[a] - 1 : (int)fmin(floor(nearest), size[a] - 1.0);
    float total = 0;
    for (int slab = first; slab <= last; ++slab) {
        const float at_b = start_b + slab * slope_b, at_c = start_c + slab * slope_c;
        if (at_b <= -1 || at_b >= size_b || at_c <= -1 || at_c >= size_c) continue;
        const int below_b = (int)floorf(at_b), below_c = (int)floorf(at_c);
        for (int corner = 0; corner < 4; ++corner) {
            const int j = below_b + corner / 2, k = below_c + corner % 2;
            if (j < 0 || j >= size_b || k < 0 || k >= size_c) continue;
            const float weight = step * (1 - fabsf(at_b - j)) * (1 - fabsf(at_c - k));
            float* voxel = volume + slab * stride_a + j * stride_b + k * stride_c;
            if (SCATTER) atomicAdd(voxel, weight * value);
            else total += weight * *voxel;
        }
    }
    return total;
}

KERNEL forward(long long count, float* volume, int nx, int ny, int nz, const double* rays,
               const double* spacing, float* panels, int columns, int rows) {
    THREAD_OF(count);
    panels[id] = joseph<false>(volume, nx, ny, nz, rays, spacing, columns, rows, id, 0);
}

KERNEL adjoint(long long count, float* volume, int nx, int ny, int nz, const double* rays,
               const double* spacing, const float* panels, int columns, int rows) {
    THREAD_OF(count);
    if (panels[id] != 0) joseph<true>(volume, nx, ny, nz, rays, spacing, columns, rows, id, panels[id]);
}

KERNEL backproject(long long count, float* volume, int ny, int nz, const bool* inside, const float* views,
                   const float* panels, int view_count, int columns, int rows) {
    THREAD_OF(count);
    if (!inside[id / nz]) return;
    const float x = id / nz / ny, y = id / nz % ny, z = id % nz;
    float total = 0;
    for (int view = 0; view < view_count; ++view) {
        const float* a = views + 9 * view;
        const float depth = a[0] * x + a[1] * y + a[2], zoom = 1 / depth;
        const float column = (a[3] * x + a[4] * y + a[5]) * zoom;
        if (depth < 0.01f || column <= -1 || column >= columns) continue;
        const float row = fminf(fmaxf(a[6] + (a[7] + a[8] * z) * zoom, 0.0f), rows - 1.0f);
        const int left = (int)floorf(column), low = (int)row, high = low + (low + 1 < rows);
        for (int at = left; at <= left + 1; ++at) {
            if (at < 0 || at >= columns) continue;
            const float* line = panels + ((long long)view * columns + at) * rows;
            total += zoom * zoom * (1 - fabsf(column - at)) * (line[low] + (row - low) * (line[high] - line[low]));
        }
    }
    volume[id] += total;
}

// The voxel beside `id` on one of its six sides, or `id` itself at a face of the volume.
__device__ long long neighbour(long long id, int side, int nx, int ny, int nz) {
    const long long stride = side < 2 ? (long long)ny * nz : side < 4 ? nz : 1;
    const int size = side < 2 ? nx : side < 4 ? ny : nz, at = id / stride % size;
    return side % 2 ? id + stride * (at + 1 < size) : id - stride * (at > 0);
}

KERNEL stiffness(long long count, const float* point, int nx, int ny, int nz, const float* penalty, float* result) {
    THREAD_OF(count);
    float square = 0;
    for (int side = 0; side < 6; ++side) {
        const float difference = point[neighbour(id, side, nx, ny, nz)] - point[id];
        square += penalty[side / 2] * difference * difference;
    }
    const float steepness = sqrtf(square / 2 + penalty[3] * penalty[3]);
    result[id] = penalty[5] / (steepness * (1 + steepness / penalty[4]));
}

KERNEL descend(long long count, const float* point, int nx, int ny, int nz, const float* penalty,
               const float* stiffness, const float* curvature, const float* lowest, int per_voxel,
               float momentum, float* gradient, float* estimate) {
    THREAD_OF(count);
    float slope = gradient[id], bend = curvature[id];
    for (int side = 0; side < 6; ++side) {
        const long long other = neighbour(id, side, nx, ny, nz);
        const float bond = penalty[side / 2] * (stiffness[id] + stiffness[other]) / 2;
        slope += bond * (point[id] - point[other]);
        bend += bond;
    }
    const float next = fmaxf(point[id] - slope / bend, lowest[id * per_voxel]);
    gradient[id] = next + momentum * (next - estimate[id]);
    estimate[id] = next;
}
