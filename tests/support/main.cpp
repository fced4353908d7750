#include <cstdlib>
#include <gmock/gmock.h>
#include <string>
#include <unistd.h>
#include <vector>

namespace
{

/* Lets a program that cannot run here still report each of its cases. */
class SkipEveryCase : public testing::EmptyTestEventListener
{
public:
    explicit SkipEveryCase(const char *reason) : reason_(reason) {}
    void OnTestStart(const testing::TestInfo & /*test*/) override { GTEST_SKIP() << reason_; }

private:
    std::string reason_;
};

/* A developer's own settings must not reach the jobs that tests start. */
void forget_settings()
{
    std::vector<std::string> names;
    for (char **entry = environ; *entry != nullptr; entry++) {
        std::string text = *entry;
        if (text.rfind("RCOLL_", 0) == 0)
            names.push_back(text.substr(0, text.find('=')));
    }
    for (const std::string &name : names)
        unsetenv(name.c_str());
}

} // namespace

int main(int argc, char **argv)
{
    testing::InitGoogleMock(&argc, argv);
    forget_settings();
    if (const char *reason = std::getenv("TEST_SKIP_BECAUSE"))
        testing::UnitTest::GetInstance()->listeners().Append(new SkipEveryCase(reason));
    return RUN_ALL_TESTS();
}
