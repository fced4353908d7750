/* A remote shell like ssh, whose two ends are joined by TCP on loopback: tcp-shell HOST COMMAND...
 * The client end writes its pid to the file client-pid, so that a test can stop it. */
#include "tests/support/check.h"

#include <arpa/inet.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

static int port_of(int socket)
{
    struct sockaddr_in address = {0};
    CHECK_EQ(getsockname(socket, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    return ntohs(address.sin_port);
}

static void relay(int from, int to)
{
    char data[4096];
    ssize_t length = read(from, data, sizeof data);
    if (length <= 0 || write(to, data, (size_t)length) != length)
        _exit(0);
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK_EQ(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    CHECK_EQ(listen(listener, 1), 0);
    address.sin_port = htons((uint16_t)port_of(listener));
    CHECK_EQ(connect(client, (struct sockaddr *)&address, sizeof address), 0);

    if (fork() == 0) {
        int server = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        char connection[64];
        snprintf(connection, sizeof connection, "127.0.0.1 %d 127.0.0.1 %d", port_of(client),
                 port_of(server));
        setenv("SSH_CONNECTION", connection, 1);
        setsid();
        dup2(server, STDIN_FILENO);
        dup2(server, STDOUT_FILENO);
        execv(argv[2], argv + 2);
        return 1;
    }

    FILE *file = fopen("client-pid", "w");
    CHECK(file);
    fprintf(file, "%d\n", (int)getpid());
    fclose(file);
    struct pollfd ends[2] = {{STDIN_FILENO, POLLIN, 0}, {client, POLLIN, 0}};
    while (poll(ends, 2, -1) > 0) {
        if (ends[0].revents)
            relay(STDIN_FILENO, client);
        if (ends[1].revents)
            relay(client, STDOUT_FILENO);
    }
    return 1;
}
