// textures CASE: kernels that read texture objects, and all that a program may do to them between
// two launches.
#include "cases.h"
#include "entry.h"

using Texture = cudaTextureObject_t;
enum { THREADS = 32, N = 4096 };

static Texture over(cudaResourceDesc resource, cudaTextureDesc sampling = {})
{
    Texture texture;
    CUDA(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
}

static cudaResourceDesc whole(cudaArray_t array)
{
    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    return resource;
}

template <class T> static cudaResourceDesc linear(T *data, size_t count)
{
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {data, cudaCreateChannelDesc<T>(), count * sizeof(T)};
    return resource;
}

template <class T>
static cudaArray_t array_of(std::vector<T> texels, cudaExtent extent, unsigned flags = 0,
                            cudaChannelFormatDesc format = cudaCreateChannelDesc<T>())
{
    cudaMemcpy3DParms copy = {};
    CUDA(cudaMalloc3DArray(&copy.dstArray, &format, extent, flags));
    copy.extent = {extent.width, extent.height + !extent.height, extent.depth + !extent.depth};
    copy.srcPtr = {texels.data(), extent.width * sizeof(T), extent.width, copy.extent.height};
    copy.kind = cudaMemcpyHostToDevice;
    CUDA(cudaMemcpy3D(&copy));
    return copy.dstArray;
}

static std::vector<int> random_words(size_t count)
{
    std::vector<int> words(count);
    for (int &word : words)
        word = next_random() % N;
    return words;
}

// Sampling. The expected values are worked out by hand from the programming guide.

enum Shape { FETCH, LINE, PLANE, VOLUME, LINES, PLANES, INTEGERS };

__global__ void sample(Texture texture, Shape shape, float3 at, float4 *out)
{
    float4 texel = shape == FETCH    ? tex1Dfetch<float4>(texture, at.x)
                   : shape == LINE   ? tex1D<float4>(texture, at.x)
                   : shape == PLANE  ? tex2D<float4>(texture, at.x, at.y)
                   : shape == VOLUME ? tex3D<float4>(texture, at.x, at.y, at.z)
                   : shape == LINES  ? tex1DLayered<float4>(texture, at.x, at.y)
                                     : tex2DLayered<float4>(texture, at.x, at.y, at.z);
    if (shape == INTEGERS) {
        int4 raw = tex2D<int4>(texture, at.x, at.y);
        texel = make_float4(raw.x, raw.y, raw.z, raw.w);
    }
    out[blockIdx.x] = texel;
}

static void expect_sample(int line, Texture texture, Shape shape, float3 at,
                          std::vector<float> want)
{
    enum { BLOCKS = 4 };
    static float4 *out = upload(std::vector<float4>(BLOCKS));
    sample<<<BLOCKS, 1>>>(texture, shape, at, out);
    CUDA(cudaGetLastError());
    for (float4 got : download(out, BLOCKS)) {
        for (size_t i = 0; i < want.size(); i++)
            if ((&got.x)[i] != want[i] && ++failures)
                fprintf(stderr, "line %d: %g is not %g\n", line, (&got.x)[i], want[i]);
    }
}
#define SAMPLE(...) expect_sample(__LINE__, __VA_ARGS__)

static cudaTextureDesc sampling(cudaTextureAddressMode mode, bool normalised, bool filtered)
{
    cudaTextureDesc how = {{mode, mode, mode},
                           filtered ? cudaFilterModeLinear : cudaFilterModePoint};
    how.normalizedCoords = normalised;
    how.borderColor[0] = 100;
    return how;
}

static void addressing()
{
    cudaResourceDesc line = whole(array_of<float>({8, 16, 32, 64}, {4}));
    Texture clamps = over(line), wraps = over(line, sampling(cudaAddressModeWrap, true, false));
    SAMPLE(clamps, LINE, {1.9f}, {16});
    SAMPLE(clamps, LINE, {-3}, {8});
    SAMPLE(clamps, LINE, {4}, {64});
    SAMPLE(wraps, LINE, {1.3f}, {16});
    SAMPLE(wraps, LINE, {-0.1f}, {64});
    Texture mirrors = over(line, sampling(cudaAddressModeMirror, true, false));
    SAMPLE(mirrors, LINE, {1.3f}, {32});
    SAMPLE(mirrors, LINE, {-0.3f}, {16});
    SAMPLE(over(line, sampling(cudaAddressModeBorder, false, false)), LINE, {4}, {100});

    Texture filters = over(line, sampling(cudaAddressModeClamp, false, true));
    SAMPLE(filters, LINE, {1.75f}, {20});
    SAMPLE(filters, LINE, {0.25f}, {8});
    SAMPLE(filters, LINE, {1.5f + 1.0f / 1024}, {16}); // weights have 8 bits
    SAMPLE(over(line, sampling(cudaAddressModeWrap, true, true)), LINE, {1}, {36});
    // A GPU samples a line as a plane, and would blend in the border along y too.
    cudaTextureDesc bordered = sampling(cudaAddressModeClamp, true, true);
    bordered.addressMode[0] = cudaAddressModeBorder;
    SAMPLE(over(line, bordered), LINE, {0}, {54});
}

static void shapes()
{
    const std::vector<float> powers = {1, 2, 4, 8, 16, 32, 64, 128};
    cudaTextureDesc filtered = sampling(cudaAddressModeClamp, false, true);
    SAMPLE(over(whole(array_of(powers, {4, 2})), filtered), PLANE, {2, 0.75f}, {14.25f});
    cudaResourceDesc cube = whole(array_of(powers, {2, 2, 2}));
    SAMPLE(over(cube), VOLUME, {0, 1, 1}, {64});
    SAMPLE(over(cube, filtered), VOLUME, {1, 1, 1}, {255 / 8.0f});
    SAMPLE(over(whole(array_of(powers, {4, 0, 2}, cudaArrayLayered))), LINES, {2, 1}, {64});
    SAMPLE(over(whole(array_of(powers, {2, 2, 2}, cudaArrayLayered)), filtered), PLANES,
           {1, 0.5f, 1}, {24});

    Texture pairs = over(linear((float2 *)upload(powers), 4));
    SAMPLE(pairs, FETCH, {3}, {64, 128});
    SAMPLE(pairs, FETCH, {4}, {0, 0});
    cudaResourceDesc rows = {cudaResourceTypePitch2D};
    auto &pitched = rows.res.pitch2D = {nullptr, cudaCreateChannelDesc<float>(), 2, 4};
    CUDA(cudaMallocPitch(&pitched.devPtr, &pitched.pitchInBytes, 8, 4));
    CUDA(cudaMemcpy2D(pitched.devPtr, pitched.pitchInBytes, powers.data(), 8, 8, 4,
                      cudaMemcpyHostToDevice));
    SAMPLE(over(rows, filtered), PLANE, {5, 3}, {80});
}

static void formats()
{
    cudaTextureDesc normalised = {};
    normalised.readMode = cudaReadModeNormalizedFloat;
    cudaResourceDesc bytes = whole(array_of<char4>({{-128, -127, 0, 127}}, {1, 1}));
    SAMPLE(over(bytes), INTEGERS, {}, {-128, -127, 0, 127});
    SAMPLE(over(bytes, normalised), PLANE, {}, {-1, -1, 0, 1});
    cudaResourceDesc shorts = whole(array_of<ushort2>({{65535, 0}}, {1, 1}));
    SAMPLE(over(shorts), INTEGERS, {}, {65535, 0});
    SAMPLE(over(shorts, normalised), PLANE, {}, {1, 0});
    SAMPLE(
        over(whole(array_of<ushort2>({{0xc100, 0x3400}}, {1, 1}, 0, cudaCreateChannelDescHalf2()))),
        PLANE, {}, {-2.5f, 0.25f});
}

static void refused_calls()
{
    Texture texture;
    cudaTextureDesc plain = {}, filtered = sampling(cudaAddressModeClamp, false, true);
    cudaResourceDesc misaligned = linear(upload(random_words(N)) + 1, 8);
    cudaResourceDesc integers = whole(array_of(random_words(4), {4}));
    int words[5] = {};
    EXPECT(cudaCreateTextureObject(&texture, &misaligned, &plain, nullptr) != cudaSuccess);
    EXPECT_EQ(cudaCreateTextureObject(&texture, &integers, &filtered, nullptr),
              cudaErrorInvalidFilterSetting);
    EXPECT_EQ(cudaMemcpy2DToArray(integers.res.array.array, 0, 0, words, 20, 20, 1,
                                  cudaMemcpyHostToDevice),
              cudaErrorInvalidValue);
    cudaGetLastError();
}

static size_t values()
{
    addressing();
    shapes();
    formats();
    refused_calls();
    return failures;
}

// Changes between launches. A texture here has N integers, as a line or as a square.

enum { SIDE = 64 };

__device__ int texel_of(Texture texture, bool is_square, int i)
{
    return is_square ? tex2D<int>(texture, i % SIDE, i / SIDE) : tex1Dfetch<int>(texture, i);
}

__global__ void reverse(Texture texture, bool is_square, int *out)
{
    out[thread_index()] = texel_of(texture, is_square, N - 1 - thread_index());
}

struct Choice {
    int is_square;
    Texture first, second; // one is null
};

__constant__ Choice constant_choice;

__global__ void reverse_chosen(int *out)
{
    const Choice &c = constant_choice;
    out[thread_index()] =
        texel_of(c.first ? c.first : c.second, c.is_square, N - 1 - thread_index());
}

__global__ void increment(int *data)
{
    data[thread_index()]++;
}

// A texture with its memory, and a model of that.
struct Source {
    bool is_square = next_random() % 2;
    std::vector<int> want = random_words(N);
    cudaArray_t array = is_square ? array_of(want, {SIDE, SIDE}) : nullptr;
    int *data = is_square ? nullptr : upload(want);
    Texture texture = make();

    Texture make() const
    {
        return over(is_square ? whole(array) : linear(data, N));
    }
    void destroy() const
    {
        CUDA(cudaDeviceSynchronize());
        CUDA(cudaDestroyTextureObject(texture));
    }
    void release() const
    {
        destroy();
        CUDA(is_square ? cudaFreeArray(array) : cudaFree(data));
    }
    void write_rows(int first, int count, const int *from)
    {
        size_t row = SIDE * sizeof(int);
        CUDA(is_square
                 ? cudaMemcpy2DToArray(array, 0, first, from, row, row, count, cudaMemcpyDefault)
                 : cudaMemcpy(data + first * SIDE, from, count * row, cudaMemcpyDefault));
    }
};

// A copy to an array, through a call whose arguments RHAC does not look at.
static size_t unknown_call(int *out)
{
    cudaArray_t array = array_of(random_words(N), {SIDE, SIDE});
    Texture texture = over(whole(array));
    reverse<<<N / THREADS, THREADS>>>(texture, true, out);
    std::vector<int> want = {-1};
    CUDA_MEMCPY3D_PEER copy = {};
    CU_OK(cuCtxGetCurrent, &copy.dstContext);
    copy.srcContext = copy.dstContext;
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = want.data();
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    copy.dstArray = (CUarray)array;
    copy.srcPitch = copy.WidthInBytes = sizeof(int);
    copy.srcHeight = copy.Height = copy.Depth = 1;
    CU_OK(cuMemcpy3DPeer, &copy);
    reverse<<<N / THREADS, THREADS>>>(texture, true, out);
    return mismatches(out + N - 1, want);
}

static void change(Source &source, Source &other, int *out, const std::vector<int> &last)
{
    int first = next_random() % SIDE, count = 1 + next_random() % (SIDE - first);
    std::vector<int> words = random_words(count * SIDE);
    switch (next_random() % 6) {
    case 0:
        source.write_rows(first, count, words.data());
        std::copy(words.begin(), words.end(), source.want.begin() + first * SIDE);
        break;
    case 1:
        source.write_rows(0, SIDE, out);
        source.want = last;
        break;
    case 2: // the two may swap their handles
        source.destroy();
        other.destroy();
        other.texture = other.make();
        source.texture = source.make();
        break;
    case 3:
        source.release();
        source = Source();
        break;
    case 4:
        if (source.is_square)
            break;
        increment<<<N / THREADS, THREADS>>>(source.data);
        for (int &word : source.want)
            word++;
    }
}

static size_t changes()
{
    size_t wrong = 0;
    for (int life = 0; life < 2; life++) {
        Source sources[2];
        std::vector<int> last(N);
        int *out = upload(last);
        for (int round = 0; round < 60; round++) {
            int which = next_random() % 2;
            Source &source = sources[which];
            Choice choice = {source.is_square};
            (which ? choice.first : choice.second) = source.texture;
            if (next_random() % 3) {
                reverse<<<N / THREADS, THREADS>>>(source.texture, source.is_square, out);
            } else {
                CUDA(cudaMemcpyToSymbol(constant_choice, &choice, sizeof choice));
                reverse_chosen<<<N / THREADS, THREADS>>>(out);
            }
            last.assign(source.want.rbegin(), source.want.rend());
            change(source, sources[!which], out, last);
            wrong += mismatches(out, last);
        }
        wrong += unknown_call(out);
        CUDA(cudaDeviceReset());
    }
    return wrong + failures;
}

// Steps. Each makes its texture anew, and reads only its own part and a halo through it.

__global__ void smooth(Texture in, int *out)
{
    int i = thread_index();
    out[i] = tex1Dfetch<int>(in, max(i - 1, 0)) ^ tex1Dfetch<int>(in, min(i + 1, N - 1)) * 3;
}

static size_t steps()
{
    std::vector<int> want = random_words(N), next(N);
    int *data[] = {upload(want), upload(want)};
    for (int step = 0; step < 24; step++) {
        Texture in = over(linear(data[step % 2], N));
        smooth<<<N / THREADS, THREADS>>>(in, data[!(step % 2)]);
        CUDA(cudaDeviceSynchronize());
        CUDA(cudaDestroyTextureObject(in));
        for (int i = 0; i < N; i++)
            next[i] = want[std::max(i - 1, 0)] ^ want[std::min(i + 1, N - 1)] * 3u;
        want = next;
    }
    return mismatches(data[0], want);
}

// What must stay at home.

__global__ void from_memory(const Texture *texture, int *out)
{
    out[thread_index()] = tex1Dfetch<int>(*texture, thread_index());
}

__global__ void keeps_handle(Texture texture, int *out, Texture *kept)
{
    out[thread_index()] = tex1Dfetch<int>(texture, thread_index());
    kept[blockIdx.x] = texture;
}

__global__ void may_fetch(Texture texture, bool fetches, int *out)
{
    out[thread_index()] += fetches ? tex1Dfetch<int>(texture, thread_index()) : 1;
}

static size_t near_misses()
{
    std::vector<int> want = random_words(N);
    int *data = upload(want), *out = upload(want);
    Texture texture = over(linear(data, N));
    std::vector<Texture> handles(N / THREADS, texture);
    Texture *kept = upload(std::vector<Texture>(handles.size()));
    size_t wrong = 0;
    for (int round = 0; round < 2; round++) {
        increment<<<N / THREADS, THREADS>>>(data);
        for (int &word : want)
            word++;
        if (round)
            from_memory<<<N / THREADS, THREADS>>>(kept, out);
        else
            keeps_handle<<<N / THREADS, THREADS>>>(texture, out, kept);
        wrong += mismatches(out, want) + mismatches(kept, handles);
    }
    CUDA(cudaDestroyTextureObject(texture));
    may_fetch<<<N / THREADS, THREADS>>>(texture, false, out);
    for (int &word : want)
        word++;
    return wrong + mismatches(out, want);
}

// Two arrays go to the ranks. Then one goes again after a copy, the one that may have a surface
// after a kernel without a footprint, and both after an allocation has taken back their room.
static size_t copies()
{
    std::vector<int> want = random_words(N);
    int *out = upload(want);
    cudaArray_t plain = array_of(want, {SIDE, SIDE});
    Texture textures[] = {over(whole(plain)),
                          over(whole(array_of(want, {SIDE, SIDE}, cudaArraySurfaceLoadStore)))};
    Texture *loaded = upload(std::vector<Texture>{over(linear(upload(want), N))});
    void *too_much;
    size_t wrong = 0;
    for (int round = 0; round < 5; round++) {
        if (round == 2)
            CUDA(cudaMemcpy2DToArray(plain, 0, 0, want.data(), 4, 4, 1, cudaMemcpyHostToDevice));
        if (round == 3)
            from_memory<<<N / THREADS, THREADS>>>(loaded, out);
        if (round == 4)
            EXPECT_EQ(cudaMalloc(&too_much, 1ull << 50), cudaErrorMemoryAllocation);
        for (Texture texture : textures) {
            reverse<<<N / THREADS, THREADS>>>(texture, true, out);
            wrong += mismatches(out, std::vector<int>(want.rbegin(), want.rend()));
        }
    }
    return wrong + failures;
}

__global__ void paint(cudaSurfaceObject_t surface, int value)
{
    surf2Dwrite(value, surface, thread_index() % SIDE * sizeof value, thread_index() / SIDE);
}

// The CPU device has no surfaces.
static size_t surfaces()
{
    cudaResourceDesc square =
        whole(array_of(random_words(N), {SIDE, SIDE}, cudaArraySurfaceLoadStore));
    cudaSurfaceObject_t surface;
    CUDA(cudaCreateSurfaceObject(&surface, &square));
    Texture texture = over(square);
    int *out = upload(std::vector<int>(N));
    size_t wrong = 0;
    for (int value = 1; value <= 3; value++) {
        paint<<<N / THREADS, THREADS>>>(surface, value);
        reverse<<<N / THREADS, THREADS>>>(texture, true, out);
        wrong += mismatches(out, std::vector<int>(N, value));
    }
    return wrong;
}

// An array that goes to the ranks in several pieces: each layer has 32 MiB and one more row.
static size_t large()
{
    enum { WIDTH = 2048, HEIGHT = 1025 };
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();
    cudaMemcpy3DParms copy = {};
    CUDA(cudaMalloc3DArray(&copy.dstArray, &format, {WIDTH, HEIGHT, 2}, cudaArrayLayered));
    const cudaPos places[] = {{1, 0, 0}, {5, HEIGHT - 2, 1}, {WIDTH - 1, HEIGHT - 1, 1}};
    for (cudaPos place : places) {
        float4 texel = {(float)place.x};
        copy.dstPos = place;
        copy.srcPtr = {&texel, sizeof texel, 1, 1};
        copy.extent = {1, 1, 1};
        copy.kind = cudaMemcpyHostToDevice;
        CUDA(cudaMemcpy3D(&copy));
    }
    Texture texture = over(whole(copy.dstArray));
    for (cudaPos at : places)
        SAMPLE(texture, PLANES, {(float)at.x, (float)at.y, (float)at.z}, {(float)at.x});
    return failures;
}

int main(int argc, char **argv)
{
    return run_case(argc, argv,
                    {{"values", values},
                     {"changes", changes},
                     {"steps", steps},
                     {"near-misses", near_misses},
                     {"copies", copies},
                     {"surfaces", surfaces},
                     {"large", large}});
}
