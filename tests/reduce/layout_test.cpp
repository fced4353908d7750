/* Layouts against a naive model, which lists the offset of every byte of an element. */
#include "rcoll_ext.h"

#include <algorithm>
#include <gmock/gmock.h>
#include <malloc.h>
#include <memory>
#include <random>

namespace
{

using Bytes = std::vector<unsigned char>;

struct Type {
    std::shared_ptr<rcoll_layout> layout; /* null for a byte */
    std::vector<ptrdiff_t> offsets = {0};
    ptrdiff_t extent = 1;
};

struct Part {
    ptrdiff_t offset;
    size_t count;
    ptrdiff_t stride;
    size_t length;
    Type inner = {};
};

std::shared_ptr<rcoll_layout> create(const std::vector<rcoll_layout_part> &parts, ptrdiff_t extent)
{
    rcoll_layout *layout = nullptr;
    EXPECT_EQ(rcoll_layout_create(parts.data(), parts.size(), extent, &layout), RCOLL_OK)
        << rcoll_error_message();
    return {layout, [](rcoll_layout *unused) { rcoll_layout_free(&unused); }};
}

void append_offsets(std::vector<ptrdiff_t> &offsets, const Type &type, ptrdiff_t origin, size_t count)
{
    for (size_t element = 0; element < count; element++, origin += type.extent)
        for (ptrdiff_t offset : type.offsets)
            offsets.push_back(origin + offset);
}

Type make(const std::vector<Part> &parts, ptrdiff_t extent)
{
    Type type = {nullptr, {}, extent};
    std::vector<rcoll_layout_part> described;
    for (const Part &part : parts) {
        described.push_back({part.offset, part.count, part.stride, part.length, part.inner.layout.get()});
        for (size_t block = 0; block < part.count; block++)
            append_offsets(type.offsets, part.inner, part.offset + ptrdiff_t(block) * part.stride,
                           part.length);
    }
    type.layout = create(described, extent);
    return type;
}

class Layouts : public testing::Test
{
protected:
    size_t below(size_t bound) { return random_() % bound; }

    Bytes noise(size_t size)
    {
        Bytes bytes(size);
        std::generate(bytes.begin(), bytes.end(), [this] { return random_(); });
        return bytes;
    }

    /* Often the distance at which blocks touch, since those are joined. */
    ptrdiff_t distance(ptrdiff_t touching)
    {
        return below(3) ? touching + ptrdiff_t(below(2) * below(40)) : ptrdiff_t(below(200)) - 100;
    }

    Type random_type(int nesting)
    {
        static const size_t lengths[] = {0, 1, 2, 3, 4, 4, 8, 8, 12, 16, 16, 17, 31, 32, 40, 64, 65};
        std::vector<Part> parts(below(2) ? 1 : below(8));
        Type inner;
        ptrdiff_t end = 0;
        for (Part &part : parts) {
            if (below(2))
                inner = nesting > 0 && below(3) ? random_type(nesting - 1) : Type{};
            part.inner = inner;
            part.count = below(2) ? 1 : below(inner.offsets.size() > 200 ? 3 : 7);
            part.length = inner.layout ? 1 + below(2) * below(3) : lengths[below(std::size(lengths))];
            part.offset = distance(end);
            part.stride = distance(ptrdiff_t(part.length) * inner.extent);
            end = part.offset + ptrdiff_t(part.count) * part.stride;
        }
        return make(parts, distance(end));
    }

    /* Packs and unpacks the whole, and then some ranges. No other byte may change. */
    void check(const Type &type, size_t count)
    {
        ASSERT_EQ(rcoll_layout_bytes(type.layout.get()), type.offsets.size());
        std::vector<ptrdiff_t> offsets;
        append_offsets(offsets, type, 0, count);
        if (offsets.empty())
            return;
        auto [lowest, highest] = std::minmax_element(offsets.begin(), offsets.end());
        ptrdiff_t origin = 32 - *lowest;
        Bytes memory = noise(size_t(origin + *highest + 32));
        void *base = reinterpret_cast<void *>(uintptr_t(memory.data()) + uintptr_t(origin));
        for (int trial = 0; trial < 6; trial++) {
            size_t start = trial ? below(offsets.size()) : 0;
            size_t bytes = trial ? below(offsets.size() - start + 1) : offsets.size();
            Bytes packed = noise(bytes + 32);
            Bytes expected = packed;
            for (size_t i = 0; i < bytes; i++)
                expected[i] = memory[size_t(origin + offsets[start + i])];
            ASSERT_EQ(rcoll_pack(base, type.layout.get(), start, packed.data(), bytes), RCOLL_OK);
            ASSERT_TRUE(packed == expected) << "packing " << bytes << " bytes from " << start;

            packed = noise(bytes);
            expected = memory;
            for (size_t i = 0; i < bytes; i++)
                expected[size_t(origin + offsets[start + i])] = packed[i];
            ASSERT_EQ(rcoll_unpack(base, type.layout.get(), start, packed.data(), bytes), RCOLL_OK);
            ASSERT_TRUE(memory == expected) << "unpacking " << bytes << " bytes from " << start;
        }
    }

    std::minstd_rand random_{1};
};

TEST_F(Layouts, AgreeWithTheModelOnAnyRange)
{
    for (unsigned seed = 1; seed <= 2000; seed++) {
        random_.seed(seed);
        ASSERT_NO_FATAL_FAILURE(check(random_type(int(seed % 4)), 1 + below(4))) << "seed " << seed;
    }
}

/* Long runs of equal blocks have loops of their own, for each range of lengths. */
TEST_F(Layouts, AgreeWithTheModelOnLongRuns)
{
    for (size_t length : {1, 2, 3, 4, 7, 8, 12, 16, 31, 32, 64, 65, 200, 1500})
        for (ptrdiff_t direction : {1, -1}) {
            ptrdiff_t stride = direction * ptrdiff_t(length + 1 + below(90));
            ASSERT_NO_FATAL_FAILURE(check(make({{0, 3 + 5000 / length, stride, length}}, 0), 1)) << length;
        }
}

TEST_F(Layouts, NestFarDeeperThanTheCursorsStack)
{
    Type type = make({{0, 3, 5, 2}}, 16);
    for (ptrdiff_t depth = 1; depth <= 300; depth++) {
        std::vector<Part> parts = {{1, 1, 0, 1, type}};
        for (size_t length = 1; length <= 5; length++)
            parts.push_back({-40 * depth + 7 * ptrdiff_t(length), 1, 0, length});
        type = make(parts, 20000);
    }
    check(type, 2);
}

TEST_F(Layouts, HaveRoomForTheDeepestTree)
{
    /* Each level doubles the bytes. They all come from the first 64 bytes of memory, in a pattern that the
     * number of one bits in the packed offset gives. */
    const int levels = 46;
    std::shared_ptr<rcoll_layout> layout = create({{0, 1, 0, 1, nullptr}}, 0);
    for (int level = 0; level < levels; level++)
        layout = create({{0, 2, 1, 1, layout.get()}}, 0);
    Bytes memory = noise(64);
    Bytes packed(1000);
    const size_t start = (size_t{1} << (levels - 1)) - 500;
    ASSERT_EQ(rcoll_pack(memory.data(), layout.get(), start, packed.data(), packed.size()), RCOLL_OK);
    for (size_t i = 0; i < packed.size(); i++)
        ASSERT_EQ(packed[i], memory[size_t(__builtin_popcountl(start + i))]) << i;
}

TEST_F(Layouts, StaySmallWhenTheyAreRegular)
{
    auto vector = create({{0, 1000000, 16, 8, nullptr}}, 16000000);
    EXPECT_LT(malloc_usable_size(vector.get()), 256U);

    std::vector<rcoll_layout_part> parts;
    for (ptrdiff_t i = 0; i < 1000; i++)
        parts.push_back({24 * i, 1, 0, 8, nullptr});
    EXPECT_LT(malloc_usable_size(create(parts, 0).get()), 256U);

    /* An irregular list of irregular lists takes the sum of their sizes, and not the product. */
    for (size_t i = 0; i < parts.size(); i++)
        parts[i].length = 1 + i % 7;
    auto inner = create(parts, 24000);
    for (rcoll_layout_part &part : parts)
        part = {part.offset * 2000, 1, 0, 1, inner.get()};
    EXPECT_LT(malloc_usable_size(create(parts, 0).get()), 200000U);
}

TEST_F(Layouts, TakeAddressesAsOffsets)
{
    char first = 'a';
    char second = 'b';
    char packed[3] = "";
    auto layout = create({{ptrdiff_t(&second), 1, 0, 1, nullptr}, {ptrdiff_t(&first), 1, 0, 1, nullptr}}, 0);
    ASSERT_EQ(rcoll_pack(nullptr, layout.get(), 0, packed, 2), RCOLL_OK);
    EXPECT_STREQ(packed, "ba");
}

TEST_F(Layouts, RefuseBadArguments)
{
    auto refused = [](int rc, const char *words) {
        EXPECT_EQ(rc, RCOLL_ERR_ARGUMENT);
        EXPECT_THAT(rcoll_error_message(), testing::HasSubstr(words));
    };
    rcoll_layout *layout = nullptr;
    const rcoll_layout_part huge = {0, size_t{1} << 32, 0, size_t{1} << 31, nullptr};
    char byte = 0;
    refused(rcoll_layout_create(&huge, 1, 0, &layout), "with part 0 the layout has more than");
    refused(rcoll_layout_create(nullptr, 1, 0, &layout), "'parts' is NULL");
    refused(rcoll_layout_create(&huge, 0, 0, nullptr), "'layout' is NULL");
    EXPECT_EQ(layout, nullptr);
    refused(rcoll_pack(&byte, create({}, 8).get(), 0, &byte, 1), "packed bytes end at 0");
    refused(rcoll_pack(&byte, nullptr, SIZE_MAX, &byte, 2), "packed bytes end at");
    refused(rcoll_pack(&byte, nullptr, 0, nullptr, 1), "'packed' is NULL");
    refused(rcoll_unpack(nullptr, nullptr, 0, &byte, 1), "'data' is NULL");
}

} // namespace
