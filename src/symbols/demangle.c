#include "symbols/demangle.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

constexpr int DEMANGLE_OUT_OF_MEMORY = -1; /* a status of __cxa_demangle */

/* __cxa_demangle, or null if no library has it. */
static char *(*cxa_demangle)(const char *name, char *buffer, size_t *size, int *status);

static void load_demangler(void)
{
    static const char *const library_names[] = {"libstdc++.so.6", "libc++abi.so.1"};
    for (size_t i = 0; i < CTK_COUNT(library_names) && !cxa_demangle; i++) {
        void *library = dlopen(library_names[i], RTLD_LAZY | RTLD_LOCAL);
        void *function = library ? dlsym(library, "__cxa_demangle") : nullptr;
        memcpy((void *)&cxa_demangle, (const void *)&function, sizeof function);
    }
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Tests the first `size` bytes of `text`. */
static bool has_suffix(const char *text, size_t size, const char *suffix)
{
    return size >= strlen(suffix) && has_prefix(text + size - strlen(suffix), suffix);
}

/* Returns the index of the parenthesis that opens the parameter list in the first `size` bytes of
 * `signature`, or 0 if they do not end with one. */
static size_t find_parameter_list(const char *signature, size_t size)
{
    static const char *const qualifiers[] = {" &&", " &", " volatile", " const"};
    for (size_t i = 0; i < CTK_COUNT(qualifiers); i++)
        if (has_suffix(signature, size, qualifiers[i]))
            size -= strlen(qualifiers[i]);
    if (!has_suffix(signature, size, ")"))
        return 0;
    size_t index = size - 1;
    for (size_t depth = 1; depth && index;) {
        index--;
        depth += signature[index] == ')';
        depth -= signature[index] == '(';
    }
    /* In "void (*get<int>())(char)" and "typeinfo for void (int)", the list is part of a type. */
    bool is_type =
        has_suffix(signature, index, " ") ||
        (has_suffix(signature, index, ")") && !has_suffix(signature, index, "operator()"));
    return is_type ? 0 : index;
}

static bool is_identifier_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* Returns the index after the return type in the first `size` bytes of `signature`, which exclude
 * the parameter list. Returns 0 if there is none, or if the brackets are unbalanced. */
static size_t skip_return_type(const char *signature, size_t size)
{
    /* Only the signature of a function template has a return type. */
    if (!has_suffix(signature, size, ">"))
        return 0;
    size_t name_index = 0;
    ptrdiff_t depth = 0;
    for (size_t i = 0; i < size && depth >= 0; i++) {
        const char *text = signature + i;
        /* The name of an operator may have spaces and unbalanced brackets. */
        if (!depth && has_prefix(text, "operator") && !(i && is_identifier_character(text[-1])) &&
            !is_identifier_character(text[strlen("operator")]))
            return name_index;
        if (strchr("<({[", *text))
            depth++;
        else if (strchr(">)}]", *text))
            depth--;
        /* A qualifier of an enclosing function, as in "run() const::{lambda()#1}", is no name. */
        else if (!depth && *text == ' ' && !has_prefix(text, " const::") &&
                 !has_prefix(text, " const &") && !has_prefix(text, " volatile::") &&
                 !has_prefix(text, " &"))
            name_index = i + 1;
    }
    return depth ? 0 : name_index;
}

void ctk_strip_signature(char *signature)
{
    /* GNU's and LLVM's notations for a part or a specialization that the optimizer has created. */
    const char *clone_suffix = strstr(signature, " [clone .");
    if (!clone_suffix)
        clone_suffix = strstr(signature, ") (.") ? strstr(signature, ") (.") + 1 : nullptr;
    if (!clone_suffix)
        clone_suffix = signature + strlen(signature);
    size_t end = find_parameter_list(signature, (size_t)(clone_suffix - signature));
    if (!end)
        return;
    size_t begin = skip_return_type(signature, end);
    memmove(signature, signature + begin, end - begin);
    memmove(signature + end - begin, clone_suffix, strlen(clone_suffix) + 1);
}

const char *ctk_demangle_name(struct ctk_arena *arena, const char *mangled_name,
                              const char *fallback)
{
    /* __cxa_demangle also accepts type names, so it would translate a function `f` to "float". */
    if (!ctk_is_mangled(mangled_name))
        return fallback;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_demangler);
    int status = 0;
    char *signature =
        cxa_demangle ? cxa_demangle(mangled_name, nullptr, nullptr, &status) : nullptr;
    if (!signature)
        return status == DEMANGLE_OUT_OF_MEMORY ? nullptr : fallback;
    ctk_strip_signature(signature);
    const char *name = ctk_arena_copy(arena, signature, strlen(signature));
    free(signature);
    return name;
}
