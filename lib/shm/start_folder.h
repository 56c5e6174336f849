/* start_folder.h - the folder in which the program started, to which options are relative. */
#ifndef NVL_SHM_START_FOLDER_H
#define NVL_SHM_START_FOLDER_H

/* An absolute path, or "" if the folder has been removed. Any thread; not signal-safe. */
const char *nvl_start_folder(void);

#endif
