package commitlog

import "github.com/arrowstream/arrowstream/internal/io/objstore"

// spoolFolder is where sinks keep the rows that they have staged.
const spoolFolder = "sink"

// restrict makes a new checkpoint inaccessible to other users, since it will hold rows and state. If the folder has other
// content or another owner, as the root of a volume does, its subfolders are restricted instead.
func restrict(store objstore.Store) {
	if objstore.Restrict(store, "") {
		return
	}
	for _, folder := range []string{logFolder, notesFolder, journalsFolder, spoolFolder} {
		objstore.Restrict(store, folder)
	}
}
