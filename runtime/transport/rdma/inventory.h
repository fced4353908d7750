/* This host's RDMA ports, usable or not, described for people. */
#pragma once

#include <stdbool.h>

enum { RCOLL_LISTED_ADDRESSES = 4 };

struct rcoll_port_facts {
    char device[64];
    int number;
    char fabric[16], state[16];
    bool active;
    double gigabits_per_second; /* 0 if unknown */
    int mtu;
    int numa_node; /* -1 if unknown */
    char cpus[64]; /* those beside it; empty if unknown */
    int address_count;
    char addresses[RCOLL_LISTED_ADDRESSES][48];
    /* Another interface on its IPv4 subnet that answers ARP requests for its address, or empty. */
    char arp_rival[16];
};

struct ibv_device;

/* A port's rate, or 0 if it is unknown. */
double rcoll_rdma_gigabits_per_second(const struct ibv_device *device, int number);

/* Returns how many it has listed. */
int rcoll_rdma_inventory(struct rcoll_port_facts *ports, int capacity);
