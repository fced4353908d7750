#include "runtime/base/parse.h"

#include "runtime/base/numbers.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* Moves *text past the number. */
static double scan_decimal(const char **text)
{
    /* strtod_l would also take blanks, a sign, "nan" and hexadecimal. */
    if (!isdigit((unsigned char)**text) || strncasecmp(*text, "0x", 2) == 0)
        return -1;
    /* The program's locale may have a decimal comma. Asking for "C" allocates nothing, and cannot fail. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end;
    double value = strtod_l(*text, &end, plain);
    freelocale(plain);
    *text = end;
    return value;
}

double rcoll_parse_decimal(const char *text)
{
    double value = scan_decimal(&text);
    return *text ? -1 : value;
}

double rcoll_parse_length(const char *text)
{
    static const char units[] = "KMG";
    double value = scan_decimal(&text);
    if (value < 0)
        return -1;
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    if (unit) {
        value *= (double)(RCOLL_KIB << (10 * (unit - units)));
        text += text[1] == 'i' ? 2 : 1;
    }
    if (toupper((unsigned char)*text) == 'B')
        text++;
    return *text ? -1 : value;
}

int rcoll_index_of_word(const char *words, const char *word, size_t length,
                        int (*compare)(const char *, const char *, size_t))
{
    for (int index = 0; *words; index++) {
        size_t span = strcspn(words, "|");
        if (span == length && compare(words, word, length) == 0)
            return index;
        words += span + (words[span] == '|');
    }
    return -1;
}

bool rcoll_is_one_of(const char *word, const char *words)
{
    return word && rcoll_index_of_word(words, word, strlen(word), strncasecmp) >= 0;
}
