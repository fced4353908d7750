/* Scripts that have the rank program of this folder, `starter`, on their PATH. */
#pragma once

#include "tests/launcher/shell.h"

class Startup : public Shell
{
protected:
    Startup()
    {
        std::filesystem::create_directories(scratch / "bin");
        std::filesystem::create_symlink(support::built("tests/startup/starter"), scratch / "bin/starter");
    }

    /* Written before a program, it leaves the rank with what any PMIx launcher gives. */
    const std::string unwatched = " env -u RDMARUN_RECORD ";
};

inline std::string repeated(const std::string &text, int times)
{
    std::string all;
    while (times-- > 0)
        all += text;
    return all;
}
