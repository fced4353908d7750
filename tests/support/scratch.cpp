#include "tests/support/scratch.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace support
{

Scratch::Scratch() : path_(std::filesystem::temp_directory_path() / "rcoll-test-XXXXXX")
{
    if (mkdtemp(path_.data()) == nullptr)
        throw std::system_error(errno, std::generic_category(), path_);
}

Scratch::~Scratch()
{
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string &name, const std::string &contents) const
{
    std::filesystem::path file = *this / name;
    std::filesystem::create_directories(file.parent_path());
    if (!(std::ofstream(file) << contents << std::flush))
        throw std::runtime_error("cannot write " + file.string());
    return file;
}

std::string read_file(const std::string &path)
{
    std::ifstream file(path);
    if (!file)
        throw std::runtime_error("cannot read " + path);
    std::ostringstream text;
    text << file.rdbuf();
    return text.str();
}

} // namespace support
