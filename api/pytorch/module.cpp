/* The extension module. PyTorch's headers take long to compile, so this is the only source that includes
 * them. */
#include "backend.h"

#include <pybind11/pybind11.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

PYBIND11_DECLARE_HOLDER_TYPE(T, c10::intrusive_ptr<T>, true)

namespace rcoll_torch
{
namespace
{

/* A store of c10d, as an rcoll_store. */
class Store
{
public:
    explicit Store(c10::intrusive_ptr<c10d::Store> given) : given_(std::move(given)) {}

    static const char *set(void *context, const char *key, const void *value, size_t bytes)
    {
        const auto *first = static_cast<const uint8_t *>(value);
        return static_cast<Store *>(context)->attempt(
            [&](c10d::Store &store) { store.set(key, std::vector<uint8_t>(first, first + bytes)); });
    }

    static const char *get(void *context, const char *key, const void **value, size_t *bytes)
    {
        auto *self = static_cast<Store *>(context);
        return self->attempt([&](c10d::Store &store) {
            if (!store.check({key}))
                return;
            self->value_ = store.get(key);
            *value = self->value_.data();
            *bytes = self->value_.size();
        });
    }

private:
    /* A TCPStore serves one call at a time, and the program may wait long in it while rcoll needs a peer's
     * address. So rcoll gets a connection of its own. */
    c10d::Store &connection()
    {
        if (!own_) {
            auto *prefixed = dynamic_cast<c10d::PrefixStore *>(given_.get());
            bool is_tcp =
                prefixed && dynamic_cast<c10d::TCPStore *>(prefixed->getUnderlyingNonPrefixStore().get());
            own_ = is_tcp ? given_->clone() : given_;
        }
        return *own_;
    }

    template <typename Action> const char *attempt(Action action)
    {
        try {
            action(connection());
            return nullptr;
        } catch (const c10::Error &error) {
            failure_ = error.what_without_backtrace();
        } catch (const std::exception &error) {
            failure_ = error.what();
        }
        return failure_.c_str();
    }

    c10::intrusive_ptr<c10d::Store> given_, own_;
    std::vector<uint8_t> value_;
    std::string failure_;
};

c10::intrusive_ptr<c10d::Backend> create(const c10d::DistributedBackendOptions &given)
{
    auto store = std::make_shared<Store>(given.store);
    return c10::make_intrusive<Backend>(GroupOptions{
        given.group_id,
        given.global_ranks_in_group,
        {sizeof(rcoll_store), given.group_rank, given.group_size, given.timeout.count(), store.get(),
         Store::set, Store::get},
        store,
    });
}

} // namespace
} // namespace rcoll_torch

PYBIND11_MODULE(_backend, module)
{
    using WithoutGil = pybind11::call_guard<pybind11::gil_scoped_release>;
    module.def("create", rcoll_torch::create, WithoutGil());
    module.def("stop_callbacks", rcoll_torch::stop_callbacks, WithoutGil());
    module.def("before_exit", rcoll_torch::Job::before_exit, WithoutGil());
}
