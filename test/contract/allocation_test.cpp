// Counts this thread's calls of the C allocator, which C++ and Rust both use.
#include <cerrno>
#include <cstdlib>

#include "support.hpp"

namespace {

thread_local size_t allocations = 0;

/// What a thousand steps allocate once the pools are filled. Over UDP the pools grow with the most
/// samples that were ever unacknowledged, which takes a varying number of steps to reach.
size_t allocations_when_warm(const std::function<void()>& step) {
  size_t count = 1;
  for (int attempt = 0; attempt < 20 && count > 0; ++attempt) {
    const size_t before = allocations;
    for (int round = 0; round < 1000 && !testing::Test::HasFailure(); ++round) {
      step();
    }
    count = allocations - before;
  }
  return count;
}

}  // namespace

#ifdef __SANITIZE_ADDRESS__
extern "C" void __sanitizer_malloc_hook(const volatile void*, size_t) { ++allocations; }
#else
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) noexcept {
  return ++allocations, __libc_calloc(count, size);
}
void* realloc(void* old, size_t size) noexcept { return ++allocations, __libc_realloc(old, size); }
void* aligned_alloc(size_t align, size_t size) noexcept {
  return ++allocations, __libc_memalign(align, size);
}
int posix_memalign(void** out, size_t align, size_t size) noexcept {
  return (*out = aligned_alloc(align, size)) != nullptr ? 0 : ENOMEM;
}
}
#endif

SUITE_ON_EACH_PATH(Allocations);

TEST_P(Allocations, NoneInPublishWaitAndTake) {
  const size_t at_start = allocations;
  const auto [publisher, subscription] = connect();
  ASSERT_GT(allocations, at_start) << "the counter does not count";
  EXPECT_EQ(0u, allocations_when_warm([&, publisher = publisher, subscription = subscription] {
              Message message{};
              rmw_message_info_t info{};
              bool taken = false;
              publish(publisher, 1);
              ASSERT_TRUE(receiver.wait(subscription));
              ASSERT_OK(rmw_take_with_info(subscription, &message, &taken, &info, nullptr));
              ASSERT_TRUE(taken);
            }));
}

TEST_P(Allocations, NoneWithLoans) {
  const auto [publisher, subscription] = connect();
  EXPECT_EQ(0u, allocations_when_warm([&, publisher = publisher, subscription = subscription] {
              void* sent = nullptr;
              void* received = nullptr;
              bool taken = false;
              ASSERT_OK(rmw_borrow_loaned_message(publisher, sender.type, &sent));
              ASSERT_OK(rmw_publish_loaned_message(publisher, sent, nullptr));
              ASSERT_TRUE(receiver.wait(subscription));
              ASSERT_OK(rmw_take_loaned_message(subscription, &received, &taken, nullptr));
              ASSERT_OK(rmw_return_loaned_message_from_subscription(subscription, received));
            }));
}
