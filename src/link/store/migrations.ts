/** Step `n` takes a store from format `n` to `n + 1`. A released step never changes. */
export const MIGRATIONS = [
  `CREATE TABLE mailboxes (
     id INTEGER PRIMARY KEY AUTOINCREMENT,
     name TEXT NOT NULL,
     cwd TEXT NOT NULL,
     kind TEXT NOT NULL,       -- chosen, random or guest
     machine TEXT,             -- set if it stands for a terminal on another machine
     terminal TEXT UNIQUE,     -- who holds the name, until it leaves or its process dies
     pid INTEGER,
     seen INTEGER NOT NULL
   );
   CREATE INDEX mailboxes_by_name ON mailboxes (name);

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

   CREATE TABLE queue (
     seq INTEGER PRIMARY KEY,
     box INTEGER NOT NULL,
     bytes INTEGER NOT NULL,
     expires INTEGER NOT NULL
   );
   CREATE INDEX queue_by_box ON queue (box);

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
   CREATE INDEX parts_by_ask ON parts (ask);
   CREATE INDEX parts_by_answer ON parts (answer);
   CREATE INDEX parts_by_end ON parts (ended, recipient);
   CREATE INDEX parts_awaited ON parts (asker) WHERE ended IS NULL;`,

  `CREATE TABLE tasks (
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
     session TEXT,             -- where its holder has it, or whence the human was asked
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

   CREATE TABLE pools (
     ask TEXT PRIMARY KEY,
     brief TEXT NOT NULL,
     count INTEGER NOT NULL,
     timeout INTEGER,
     members TEXT NOT NULL     -- JSON: each mailbox, with its failed first attempts in a row
   );

   CREATE TABLE items (
     id TEXT PRIMARY KEY,      -- of its task, for as long as that is open
     text TEXT NOT NULL,
     tried INTEGER,
     failure TEXT
   );

   -- Format 1 did not record what a task's runs had read, so one that was begun is marked.
   INSERT INTO tasks (id, seq, ask, type, asker, asker_name, holder, holder_name, hops, opening, deadline,
                      state, marked, outcome, ended, answer)
   SELECT p.id, p.seq, ask, p.type, asker, asker_name, recipient, recipient_name, hops,
          coalesce(substr(question.frame ->> 'text', 1, 60), ''), deadline,
          CASE WHEN ended IS NOT NULL THEN 'ended' WHEN q.seq IS NULL THEN 'waiting' ELSE 'queued' END,
          q.seq IS NULL,
          CASE WHEN ended IS NOT NULL THEN coalesce(reply.frame ->> 'outcome', 'cancelled') END,
          ended, reply.id
   FROM parts p
   LEFT JOIN messages question ON question.seq = p.seq
   LEFT JOIN messages reply ON reply.seq = p.answer
   LEFT JOIN queue q ON q.seq = p.seq;

   ALTER TABLE queue ADD COLUMN task TEXT;  -- its reader's task that the message belongs to
   UPDATE queue SET task = t.id FROM tasks t WHERE t.seq = queue.seq;

   -- Outcomes now wait 30 days instead of one, and in the queue -2 until their ask is complete.
   UPDATE queue SET expires = min(expires + 29 * 86400000, 9007199254740991)
   WHERE seq IN (SELECT seq FROM messages WHERE type = 'answer');
   UPDATE queue SET box = -2 WHERE box > 0 AND seq IN (
     SELECT answer FROM parts WHERE ask IN (SELECT ask FROM parts WHERE ended IS NULL));
   DROP TABLE parts;

   ALTER TABLE mailboxes DROP COLUMN pid;
   ALTER TABLE mailboxes ADD COLUMN lock TEXT;       -- held by its holder's process for as long as that lives
   ALTER TABLE mailboxes ADD COLUMN directory TEXT;  -- the identity of cwd

   CREATE INDEX queue_by_task ON queue (task) WHERE task IS NOT NULL;
   CREATE INDEX tasks_by_ask ON tasks (ask, ended);
   CREATE INDEX tasks_by_end ON tasks (ended) WHERE ended IS NOT NULL;
   CREATE INDEX open_by_asker ON tasks (asker, holder) WHERE ended IS NULL;
   CREATE INDEX open_by_holder ON tasks (holder, asker) WHERE ended IS NULL;
   CREATE INDEX tasks_by_parent ON tasks (parent, ended) WHERE parent IS NOT NULL;
   CREATE INDEX running_by_holder ON tasks (holder) WHERE state = 'running';
   CREATE INDEX open_by_deadline ON tasks (deadline) WHERE ended IS NULL;
   CREATE INDEX open_blocking ON tasks (blocks) WHERE ended IS NULL AND blocks IS NOT NULL;`,

  `ALTER TABLE mailboxes ADD COLUMN project TEXT;  -- the folder that stands for the project of cwd
   ALTER TABLE mailboxes ADD COLUMN wanted TEXT;   -- the name that its holder asked for, if that was taken
   CREATE INDEX mailboxes_by_wanted ON mailboxes (wanted) WHERE wanted IS NOT NULL;`,
];
