#include "roles.hpp"
#include "samples.hpp"

namespace bench {

void codec(const Options& options) {
  const auto original = make_filled_sample(options);
  const auto copy = make_sample(options);
  const MessageType type = original->type();
  Serialized buffer;
  measure(options, [&](uint64_t label) {
    original->set_label(label);
    const Nanos start = now();
    RMW_OK(rmw_serialize, original->message(), type, &buffer);
    RMW_OK(rmw_deserialize, &buffer, type, copy->message());
    const Nanos elapsed = now() - start;
    require(copy->equals(*original), "the message changed on its way through the codec");
    return elapsed;
  });
}

}  // namespace bench
