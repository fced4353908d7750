/* Circular intrusive lists. A list's head is a link that belongs to no item. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct rcoll_list {
    struct rcoll_list *next, *previous;
};

#define RCOLL_OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Visits every item; the body may unlink the current one, but no other. */
#define RCOLL_EACH(item, list, type, member)                                                     \
    for (struct rcoll_list *at_ = (list)->next, *next_ = at_->next; at_ != (list); at_ = (list)) \
        for (type * (item); at_ != (list) && ((item) = RCOLL_OWNER(at_, type, member), true);    \
             at_ = next_, next_ = at_->next)

/* The first item, or NULL. */
#define RCOLL_FIRST(list, type, member) \
    (rcoll_list_empty(list) ? NULL : RCOLL_OWNER((list)->next, type, member))

static inline void rcoll_list_init(struct rcoll_list *list)
{
    list->next = list->previous = list;
}

static inline bool rcoll_list_empty(const struct rcoll_list *list)
{
    return list->next == list;
}

static inline void rcoll_list_append(struct rcoll_list *list, struct rcoll_list *link)
{
    link->next = list;
    link->previous = list->previous;
    list->previous->next = link;
    list->previous = link;
}

static inline void rcoll_list_prepend(struct rcoll_list *list, struct rcoll_list *link)
{
    rcoll_list_append(list->next, link);
}

/* The link is left as an empty list, so removing it again is harmless. */
static inline void rcoll_list_remove(struct rcoll_list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    rcoll_list_init(link);
}
