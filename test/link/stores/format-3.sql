-- A store in format 3. It must never change, and must always open.
BEGIN TRANSACTION;
CREATE TABLE items (
     id TEXT PRIMARY KEY,      -- of its task, for as long as that is open
     text TEXT NOT NULL,
     tried INTEGER,
     failure TEXT
   );
CREATE TABLE mailboxes (
     id INTEGER PRIMARY KEY AUTOINCREMENT,
     name TEXT NOT NULL,
     cwd TEXT NOT NULL,
     kind TEXT NOT NULL,       -- chosen, random or guest
     machine TEXT,             -- set if it stands for a terminal on another machine
     terminal TEXT UNIQUE,     -- who holds the name, until it leaves or its process dies
     seen INTEGER NOT NULL
   , lock TEXT, directory TEXT, project TEXT, wanted TEXT);
INSERT INTO "mailboxes" VALUES(1,'lead','/work','chosen',NULL,NULL,1798892808043,NULL,NULL,NULL,NULL);
INSERT INTO "mailboxes" VALUES(2,'quick','/work','chosen',NULL,NULL,1798892808045,NULL,NULL,NULL,NULL);
INSERT INTO "mailboxes" VALUES(3,'begun','/work','chosen',NULL,NULL,1798892808045,NULL,NULL,NULL,NULL);
INSERT INTO "mailboxes" VALUES(4,'unread','/work','chosen',NULL,NULL,1798892808046,NULL,NULL,NULL,NULL);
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
INSERT INTO "messages" VALUES(1,'r1sd43pq.0','ask',1798892808034,1,'lead','quick',NULL,'{"type":"ask","id":"r1sd43pq.0","ask":"r1sd43pq","from":"lead","to":"quick","at":1798892808034,"hops":1,"text":"Settled long ago?"}');
INSERT INTO "messages" VALUES(2,'rc7t3qfsvepf4-0000','answer',1798892808037,2,'quick','lead',NULL,'{"type":"answer","ask":"r1sd43pq","part":"r1sd43pq.0","id":"rc7t3qfsvepf4-0000","at":1798892808037,"hops":1,"outcome":"answered","text":"Long ago","from":"quick","to":"lead","last":true}');
INSERT INTO "messages" VALUES(3,'wvwsnphf.0','ask',1798892808039,1,'lead','quick',NULL,'{"type":"ask","id":"wvwsnphf.0","ask":"wvwsnphf","from":"lead","to":"quick","at":1798892808039,"hops":1,"text":"Ready to ship?"}');
INSERT INTO "messages" VALUES(4,'wvwsnphf.1','ask',1798892808039,1,'lead','begun',NULL,'{"type":"ask","id":"wvwsnphf.1","ask":"wvwsnphf","from":"lead","to":"begun","at":1798892808039,"hops":1,"text":"Ready to ship?"}');
INSERT INTO "messages" VALUES(5,'wvwsnphf.2','ask',1798892808039,1,'lead','unread',NULL,'{"type":"ask","id":"wvwsnphf.2","ask":"wvwsnphf","from":"lead","to":"unread","at":1798892808039,"hops":1,"text":"Ready to ship?"}');
INSERT INTO "messages" VALUES(6,'rc7t3qfsvepf4-0001','answer',1798892808039,2,'quick','lead',NULL,'{"type":"answer","ask":"wvwsnphf","part":"wvwsnphf.0","id":"rc7t3qfsvepf4-0001","at":1798892808039,"hops":1,"outcome":"answered","text":"Quick is ready","from":"quick","to":"lead","last":false}');
INSERT INTO "messages" VALUES(7,'rc7t3qfsvepf4-0002','chat',1798892808040,2,'quick','lead',NULL,'{"type":"chat","id":"rc7t3qfsvepf4-0002","from":"quick","to":"lead","at":1798892808040,"hops":1,"text":"Between the answers"}');
INSERT INTO "messages" VALUES(8,'3ehs43yp.0','ask',1798892808041,1,'lead','quick',NULL,'{"type":"ask","id":"3ehs43yp.0","ask":"3ehs43yp","from":"lead","to":"quick","at":1798892808041,"hops":1,"text":"Complete and unread?"}');
INSERT INTO "messages" VALUES(9,'rc7t3qfsvepf4-0003','answer',1798892808041,2,'quick','lead',NULL,'{"type":"answer","ask":"3ehs43yp","part":"3ehs43yp.0","id":"rc7t3qfsvepf4-0003","at":1798892808041,"hops":1,"outcome":"answered","text":"Complete","from":"quick","to":"lead","last":true}');
INSERT INTO "messages" VALUES(10,'1aqc4srp81az6-0000','error',1798892808042,NULL,NULL,NULL,NULL,'{"type":"error","code":"not_found","message":"Terminal \"typo\" not found. Connected: begun, quick, unread"}');
CREATE TABLE pools (
     ask TEXT PRIMARY KEY,
     brief TEXT NOT NULL,
     count INTEGER NOT NULL,
     timeout INTEGER,
     members TEXT NOT NULL     -- JSON: each mailbox, with its failed first attempts in a row
   );
CREATE TABLE queue (
     seq INTEGER PRIMARY KEY,
     box INTEGER NOT NULL,
     bytes INTEGER NOT NULL,
     expires INTEGER NOT NULL
   , task TEXT);
INSERT INTO "queue" VALUES(5,4,14,1798979208039,'wvwsnphf.2');
INSERT INTO "queue" VALUES(6,-2,14,9007199254740991,NULL);
INSERT INTO "queue" VALUES(7,1,19,1798979208040,NULL);
INSERT INTO "queue" VALUES(9,1,8,1801484808041,NULL);
CREATE TABLE tasks (
     id TEXT PRIMARY KEY,      -- also of the message that carries it
     seq INTEGER NOT NULL,     -- that message's
     ask TEXT NOT NULL,
     type TEXT NOT NULL,       -- ask or compact_request
     asker INTEGER NOT NULL,
     asker_name TEXT NOT NULL,
     holder INTEGER NOT NULL,
     holder_name TEXT NOT NULL,
     parent TEXT,              -- the task in whose run it was asked
     hops INTEGER NOT NULL,
     opening TEXT NOT NULL,
     blocks TEXT,              -- JSON: the sessions whose tools wait for it
     deadline INTEGER,
     state TEXT NOT NULL,      -- queued, running, waiting or ended
     session TEXT,             -- where its holder has it
     run TEXT,                 -- the claim whose end has yet to be reported
     marked INTEGER NOT NULL DEFAULT 0,
     reminders INTEGER NOT NULL DEFAULT 0,
     outcome TEXT,
     ended INTEGER,
     answer TEXT,              -- id of the message that carries its outcome
     terms TEXT,               -- JSON: fresh, schema, pooled
     pool TEXT,                -- set on an attempt at an item, which is its parent
     at INTEGER,
     started INTEGER,
     tokens INTEGER,
     cost REAL,
     told INTEGER NOT NULL DEFAULT 0  -- its asker knows that its holder has paused
   );
INSERT INTO "tasks" VALUES('r1sd43pq.0',1,'r1sd43pq','ask',1,'lead',2,'quick',NULL,1,'Settled long ago?',NULL,NULL,'ended',NULL,NULL,1,0,'answered',1798892808038,'rc7t3qfsvepf4-0000',NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "tasks" VALUES('wvwsnphf.0',3,'wvwsnphf','ask',1,'lead',2,'quick',NULL,1,'Ready to ship?',NULL,NULL,'ended',NULL,NULL,1,0,'answered',1798892808039,'rc7t3qfsvepf4-0001',NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "tasks" VALUES('wvwsnphf.1',4,'wvwsnphf','ask',1,'lead',3,'begun',NULL,1,'Ready to ship?',NULL,NULL,'waiting',NULL,NULL,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "tasks" VALUES('wvwsnphf.2',5,'wvwsnphf','ask',1,'lead',4,'unread',NULL,1,'Ready to ship?',NULL,NULL,'queued',NULL,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "tasks" VALUES('3ehs43yp.0',8,'3ehs43yp','ask',1,'lead',2,'quick',NULL,1,'Complete and unread?',NULL,NULL,'ended',NULL,NULL,1,0,'answered',1798892808041,'rc7t3qfsvepf4-0003',NULL,NULL,NULL,NULL,NULL,NULL,0);
CREATE INDEX mailboxes_by_name ON mailboxes (name);
CREATE INDEX queue_by_box ON queue (box);
CREATE INDEX queue_by_task ON queue (task) WHERE task IS NOT NULL;
CREATE INDEX tasks_by_ask ON tasks (ask, ended);
CREATE INDEX tasks_by_end ON tasks (ended) WHERE ended IS NOT NULL;
CREATE INDEX open_by_asker ON tasks (asker, holder) WHERE ended IS NULL;
CREATE INDEX open_by_holder ON tasks (holder, asker) WHERE ended IS NULL;
CREATE INDEX tasks_by_parent ON tasks (parent, ended) WHERE parent IS NOT NULL;
CREATE INDEX running_by_holder ON tasks (holder) WHERE state = 'running';
CREATE INDEX open_by_deadline ON tasks (deadline) WHERE ended IS NULL;
CREATE INDEX open_blocking ON tasks (blocks) WHERE ended IS NULL AND blocks IS NOT NULL;
CREATE INDEX mailboxes_by_wanted ON mailboxes (wanted) WHERE wanted IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('mailboxes',4);
INSERT INTO "sqlite_sequence" VALUES('messages',10);
COMMIT;
PRAGMA user_version = 3;
