/* The fixture of tests that have the library choose algorithms from its own table. */
#pragma once

extern "C" {
#include "collectives/select/tuning.h"
#include "runtime/base/settings.h"
}

#include <gtest/gtest.h>

class WithDefaultTable : public testing::Test
{
protected:
    void SetUp() override
    {
        uint64_t hash;
        rcoll_tuning_unload();
        ASSERT_EQ(rcoll_settings_load(), RCOLL_OK);
        ASSERT_EQ(rcoll_tuning_load(&hash), RCOLL_OK);
    }
};
