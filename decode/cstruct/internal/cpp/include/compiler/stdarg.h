/* va_list is known without a header. */
#define __GNUC_VA_LIST
