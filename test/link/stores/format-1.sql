-- A store as format 1 wrote it. It must never change, and must always open.
BEGIN TRANSACTION;
CREATE TABLE mailboxes (
     id INTEGER PRIMARY KEY AUTOINCREMENT,
     name TEXT NOT NULL,
     cwd TEXT NOT NULL,
     kind TEXT NOT NULL,       -- chosen, random or guest
     machine TEXT,             -- set if it stands for a terminal on another machine
     terminal TEXT UNIQUE,     -- who holds the name, until it leaves or its process dies
     pid INTEGER,
     seen INTEGER NOT NULL
   );
INSERT INTO "mailboxes" VALUES(1,'lead','/work','chosen',NULL,NULL,NULL,1798881940617);
INSERT INTO "mailboxes" VALUES(2,'worker','/work','chosen',NULL,NULL,NULL,1798881940615);
CREATE TABLE messages (
     seq INTEGER PRIMARY KEY AUTOINCREMENT,
     id TEXT NOT NULL UNIQUE,
     type TEXT NOT NULL,       -- the frame's; an error is a refusal, kept so that a resend gets it again
     at INTEGER NOT NULL,
     sender INTEGER,           -- a mailbox, unless the hub wrote it
     from_name TEXT,
     to_name TEXT,
     fate TEXT,                -- expired or withdrawn; else it is queued or was delivered
     frame TEXT NOT NULL       -- JSON, as it goes to the receiver
   );
INSERT INTO "messages" VALUES(1,'mg9hz4zjd0n9g-0000','chat',1798881940607,1,'lead','worker',NULL,'{"type":"chat","id":"mg9hz4zjd0n9g-0000","from":"lead","to":"worker","at":1798881940607,"hops":1,"text":"Read long ago"}');
INSERT INTO "messages" VALUES(2,'mg9hz4zjd0n9g-0001','chat',1798881940611,1,'lead','worker',NULL,'{"type":"chat","id":"mg9hz4zjd0n9g-0001","from":"lead","to":"worker","at":1798881940611,"hops":1,"text":"Still waiting"}');
INSERT INTO "messages" VALUES(3,'qatvhehq.0','ask',1798881940612,1,'lead','worker',NULL,'{"type":"ask","id":"qatvhehq.0","ask":"qatvhehq","from":"lead","to":"worker","at":1798881940612,"hops":1,"text":"Still open?"}');
CREATE TABLE parts (
     id TEXT PRIMARY KEY,      -- of the message that carries the question
     seq INTEGER NOT NULL,
     ask TEXT NOT NULL,
     type TEXT NOT NULL,
     asker INTEGER NOT NULL,
     asker_name TEXT NOT NULL,
     recipient INTEGER NOT NULL,
     recipient_name TEXT NOT NULL,
     hops INTEGER NOT NULL,
     deadline INTEGER,
     ended INTEGER,
     answer INTEGER            -- seq of the message that carries its outcome
   );
INSERT INTO "parts" VALUES('qatvhehq.0',3,'qatvhehq','ask',1,'lead',2,'worker',1,NULL,NULL,NULL);
CREATE TABLE queue (
     seq INTEGER PRIMARY KEY,
     box INTEGER NOT NULL,
     bytes INTEGER NOT NULL,
     expires INTEGER NOT NULL
   );
INSERT INTO "queue" VALUES(2,2,13,1798968340611);
INSERT INTO "queue" VALUES(3,2,11,1798968340612);
CREATE INDEX mailboxes_by_name ON mailboxes (name);
CREATE INDEX queue_by_box ON queue (box);
CREATE INDEX parts_by_ask ON parts (ask);
CREATE INDEX parts_by_answer ON parts (answer);
CREATE INDEX parts_by_end ON parts (ended, recipient);
CREATE INDEX parts_awaited ON parts (asker) WHERE ended IS NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('mailboxes',2);
INSERT INTO "sqlite_sequence" VALUES('messages',3);
COMMIT;
PRAGMA user_version = 1;
