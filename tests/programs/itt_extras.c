/* Linked in front of Intel's reference collector: prints the calls that it does not implement. */
#define INTEL_NO_MACRO_BODY
#define INTEL_ITTNOTIFY_API_PRIVATE
#if __has_include(<ittnotify.h>)
#include <ittnotify.h>

#include <stdio.h>

void __itt_task_begin_overlapped(const __itt_domain *domain, __itt_id id, __itt_id parent,
                                 __itt_string_handle *name)
{
    (void)parent;
    printf("begin %s %s %llu\n", domain->nameA, name->strA, id.d2);
}

void __itt_task_end_overlapped(const __itt_domain *domain, __itt_id id)
{
    printf("end %s %llu\n", domain->nameA, id.d2);
}

void __itt_marker(const __itt_domain *domain, __itt_id id, __itt_string_handle *name,
                  __itt_scope scope)
{
    (void)id;
    (void)scope;
    printf("marker %s %s\n", domain->nameA, name->strA);
}
#endif
