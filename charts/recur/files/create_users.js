// Creates MongoDB's two users, or sets their passwords and roles anew. mongosh runs it at each start.
disableTelemetry();
db.getSiblingDB("local").auth("__system", process.env.MONGODB_PASSWORD);
// They are defined in `admin`, so that dropping or restoring the database `recur` leaves them alone.
const admin = db.getSiblingDB("admin");
for (const [user, pwd, role] of [
  ["recur", process.env.OPERATOR_PASSWORD, "readWrite"],
  ["recur-reader", process.env.READER_PASSWORD, "read"],
]) {
  const account = { pwd, roles: [{ role, db: "recur" }], mechanisms: ["SCRAM-SHA-256"] };
  if (admin.getUser(user)) admin.updateUser(user, account);
  else admin.createUser({ user, ...account });
}
