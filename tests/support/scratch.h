/* A temporary folder that is removed with the object. */
#pragma once

#include <string>

namespace support
{

class Scratch
{
public:
    Scratch();
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;
    ~Scratch();

    const std::string &path() const { return path_; }
    std::string operator/(const std::string &name) const { return path_ + "/" + name; }
    /* Makes the folders in `name` too. Returns the file's path. */
    std::string write(const std::string &name, const std::string &contents) const;

private:
    std::string path_;
};

std::string read_file(const std::string &path);

} // namespace support
